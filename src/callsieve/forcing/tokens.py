"""Puts special tokens in the place of their spellings in a grammar's markup."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import reduce
from itertools import pairwise
from typing import Any

from callsieve.errors import UsageError
from callsieve.forcing import terms
from callsieve.forcing.terms import NOTHING, Alt, Repeat, Rule, Seq, Term, Text, Token, alt, seq


def read_special(given: Any) -> dict[str, int | None]:
    """Each spelling with its id, if that is known."""
    if isinstance(given, (str, bytes)) or not isinstance(given, Iterable):
        raise UsageError(f"special_tokens must be a list of markers, not {type(given).__name__}")
    pairs = list(given.items()) if isinstance(given, Mapping) else [(spelling, None) for spelling in given]
    for spelling, number in pairs:
        if not isinstance(spelling, str) or not spelling:
            raise UsageError(f"a special token must be a str that is not empty, not {spelling!r}")
        if number is not None and (type(number) is not int or number < 0):
            raise UsageError(f"the id of the special token {spelling!r} must be a whole number, not {number!r}")
    return dict(pairs)


class Tokeniser:
    def __init__(self, special: dict[str, int | None]) -> None:
        self._special = special
        self._splitter = re.compile(f"({'|'.join(map(re.escape, sorted(special, key=len, reverse=True)))})")
        self._made: dict[Term, Term] = {}

    def tokenised(self, term: Term) -> Term:
        if term not in self._made:
            self._made[term] = self._make(term)
        return self._made[term]

    def _make(self, term: Term) -> Term:
        if isinstance(term, Text) and term.markup:
            parts = self._splitter.split(term.text)
            return seq(*(self._token(part) if index % 2 else Text(part) for index, part in enumerate(parts)))
        if isinstance(term, Seq):
            return self._sequence(term.items)
        if isinstance(term, Alt):
            return alt(*map(self.tokenised, term.options))
        if isinstance(term, Repeat):
            return terms.repeat(self.tokenised(term.body), term.least, term.most)
        if isinstance(term, Rule) and not term.regular:
            made = self._made[term] = Rule(term.name, term)
            made.body = self.tokenised(term.body)
            return made
        return term

    def _sequence(self, items: tuple[Term, ...]) -> Term:
        """A token may begin in one literal and end in the choice after it, as in `<think @( > @| :\\w> @)`."""
        parts = [self.tokenised(item) for item in items]
        for index, (item, following) in enumerate(pairwise(items)):
            if isinstance(item, Text) and item.markup and isinstance(following, Alt):
                joined = [
                    seq(self._token(spelling), self.tokenised(rest))
                    for spelling in self._special
                    if spelling.startswith(item.text) and spelling != item.text
                    if (rest := reduce(terms.after, spelling[len(item.text) :], following)) is not NOTHING  # type: ignore[arg-type]
                ]
                if joined:
                    parts[index : index + 2] = [alt(*joined), terms.EMPTY]
        return seq(*parts)

    def _token(self, spelling: str) -> Token:
        number = self._special[spelling]
        if number is None and not re.fullmatch(r"<[^<>\s\[][^<>\s]*>", spelling):
            raise UsageError(f"llguidance can name {spelling!r} only by its id: give special_tokens as a dict of ids")
        return Token(spelling if number is None else f"<[{number}]>")
