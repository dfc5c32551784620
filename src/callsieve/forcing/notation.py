"""What the writers of grammar text share."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterator
from itertools import groupby
from typing import Generic, TypeVar

from callsieve.errors import UsageError
from callsieve.forcing.terms import Chars

MOST_RULES = 100_000

_Key = TypeVar("_Key", bound=Hashable)


class Names(Generic[_Key]):
    """Names rules as they are met. They are written afterwards, so that a long chain of them takes no deep stack."""

    def __init__(self, joint: str) -> None:
        self._joint = joint
        self._names: dict[_Key, str] = {}
        self._order: list[tuple[str, _Key]] = []

    def of(self, key: _Key, hint: str) -> str:
        if key not in self._names:
            if len(self._names) >= MOST_RULES:
                raise UsageError(f"the grammar needs over {MOST_RULES} rules: offer fewer tools, or simpler ones")
            self._names[key] = f"{hint}{self._joint}{len(self._names)}"
            self._order.append((self._names[key], key))
        return self._names[key]

    def pending(self) -> Iterator[tuple[str, _Key]]:
        """Those that are named meanwhile are included."""
        return iter(self._order)


def character_class(term: Chars) -> str:
    """In a spelling that regular expressions and both dialects of GBNF share."""
    parts = []
    for _, run in groupby(enumerate(sorted(term.chars - {"-"})), key=lambda pair: ord(pair[1]) - pair[0]):
        chars = [_escaped(char) for _, char in run]
        parts += chars if len(chars) < 3 else [f"{chars[0]}-{chars[-1]}"]
    members = re.sub(r"^\^", r"\\u005E", "".join(parts))
    return f"[{'^' * term.negated}{members}{'-' * ('-' in term.chars)}]"


def _escaped(char: str) -> str:
    if char in "[]":
        return f"\\{char}"
    return repr(char)[1:-1] if char < " " or char == "\\" else char
