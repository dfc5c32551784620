"""Picks out the parts of a format's literals that look like a vocabulary's special tokens."""

from __future__ import annotations

import re
from collections.abc import Iterable

from callsieve.syntax.nodes import Hole, Literal, Pattern, walk

# A whole tag, bracketed word or barred word; else a tag that a hole or an attribute interrupts.
_TOKEN = r"\]<[^<>]*>\[|<[^<>]*>|\[[^\[\]<]*\]|｜[^｜<>]*｜|<(?![^<>]*｜.*｜)[^<>\"']*"


def marker_tokens(patterns: Iterable[Pattern]) -> tuple[str, ...]:
    found: dict[str, None] = {}
    for node in (node for pattern in patterns for node in walk(pattern.root)):
        if isinstance(node, Literal):
            texts = node.text.split()
        else:
            texts = [node.options.get(name, "") for name in ("quote", "prefix")] if isinstance(node, Hole) else []
        for text in texts:
            found.update((token, None) for token in re.findall(_TOKEN, text) if re.search(r'[^\W\d_]|"', token))
    return tuple(found)
