"""Tell a model's family from its id, whoever publishes it and however its copy is named.

Ids and globs are compared as lower-case words, so that `Acme/Actor-2.5-7B-AWQ`, `actor2.5:7b` and
`/models/acme_Actor2_5-7B.Q4_K_M.gguf` all hold the words of the glob `acme/Actor-2.5-*`.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

# A model's folder may stand above its files, as in NAME/snapshots/HASH/FILE.
_PATH_DEPTH = 4
# The longest name that file systems allow. It also bounds the work of a glob with several stars.
_NAME_LENGTH = 255

_VERSION_UNDERSCORE = re.compile(r"(?<=\d)_(?=\d(?![\d.]*[a-z]))")
# A version keeps its dots, and a size (7b) its unit, so that 3 is neither 3.5 nor 3b.
_WORD = re.compile(r"\d+(?:\.\d+)*(?:\.?\*|[a-z]*)|[a-z]+\*?|\*")


def best_match(model: str, globs: Mapping[str, str]) -> str | None:
    """The value of the glob that fits `model` with the most characters, or with equals the leftmost."""
    expressions = [(_expression(glob), value) for glob, value in globs.items()]
    for part in _named_parts(model):
        words = _words(part[-_NAME_LENGTH:].replace("*", "-"))
        fits = [
            (-len("".join(found.groups())), found.start(), value)
            for expression, value in expressions
            if (found := expression.search(words))
        ]
        if fits:
            return min(fits)[2]
    return None


def _named_parts(model: str) -> list[str]:
    """The parts of an id or a path that may name the model, the likeliest first. An owner never does."""
    parts = re.split(r"[/\\]", model.rstrip("/\\"))[::-1]
    return parts[: 1 if len(parts) == 2 else _PATH_DEPTH]


def _words(name: str) -> str:
    return "-".join(_WORD.findall(_VERSION_UNDERSCORE.sub(".", name.lower())))


def _expression(glob: str) -> re.Pattern[str]:
    """Finds the glob's words among an id's, with a group for each stretch between its stars."""
    stretches = _words(glob.rpartition("/")[2]).removesuffix("-*").replace("-*-", "-*").split("*")
    return re.compile(r"(?<![^-])" + ".*".join(f"({re.escape(stretch)})" for stretch in stretches) + r"(?![^-])")
