"""Picks out the parts of a format's literals that look like a vocabulary's special tokens."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from callsieve.syntax.nodes import Choice, Hole, Literal, Pattern, Sequence, walk

# A whole tag, bracketed word or barred word; else a tag that a hole or an attribute interrupts.
_TOKEN = r"\]<[^<>]*>\[|<[^<>]*>|\[[^\[\]<]*\]|｜[^｜<>]*｜|<(?![^<>]*｜.*｜)[^<>\"']*"


def marker_tokens(patterns: Iterable[Pattern]) -> tuple[str, ...]:
    words = (word for pattern in patterns for text in _texts(pattern) for word in text.split())
    tokens = (token for word in words for token in re.findall(_TOKEN, word))
    return tuple(dict.fromkeys(token for token in tokens if re.search(r'[^\W\d_]|"', token)))


def _texts(pattern: Pattern) -> Iterator[str]:
    for node in walk(pattern.root):
        if isinstance(node, Literal):
            yield node.text
        elif isinstance(node, Hole):
            yield from (node.options.get(name, "") for name in ("quote", "prefix"))
        elif isinstance(node, Sequence):  # a tag whose ending is a choice
            for first, second in pairwise(node.items):
                if isinstance(first, Literal) and isinstance(second, Choice):
                    endings = (option.visible for option in second.options if isinstance(option, Literal))
                    yield from (first.text.rstrip() + ending for ending in endings)
