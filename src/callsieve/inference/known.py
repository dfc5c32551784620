"""Finds the catalog format that a template belongs to, compiling only the few that could be it."""

from __future__ import annotations

import re

from callsieve import catalog
from callsieve.inference.markup import markers_in, visible
from callsieve.inference.proof import Proof

_MAX_TRIALS = 12


def known_format(source: str, proof: Proof, least_score: int) -> str | None:
    """The name of a format that passes the proof, shares markers with the template, and has the fewest others."""
    written = "".join(sample.output for sample in proof.plain)
    held = visible(source + written)
    words = set(re.findall(r"[^\W\d]+", " ".join(markers_in(written))))
    ranked = []
    for name in catalog.formats():
        patterns = " ".join(catalog.patterns_of(name))
        markers = {visible(marker) for marker in _markers_of(patterns)}
        shared = sum(marker in held for marker in markers)
        if shared:
            file = catalog.find_file(name)
            missing = sum(word not in patterns for word in words)
            # A format lists its model's own spelling of a call first, and then others' that it also takes.
            own = next((text for text in catalog.patterns_of(name) if "@@name" in text or "@@json" in text), "")
            borrowed = not any(visible(marker) in held for marker in _markers_of(own))
            ranked.append((missing, borrowed, len(markers) - 2 * shared, -len(file.models) - len(file.aliases), name))
    for *_, name in sorted(ranked)[:_MAX_TRIALS]:
        fmt = catalog.load(name)
        if proof.fault(fmt) is None and proof.score(fmt) >= least_score:
            return name
    return None


def _markers_of(patterns: str) -> list[str]:
    """Of a tag that a hole or a group interrupts, the start."""
    return re.findall(r"<[^<>@\\\s\"']{2,}>?|\[[A-Z_/]+\]", patterns)
