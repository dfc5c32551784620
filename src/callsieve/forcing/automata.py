"""Turns an `Except` into a deterministic automaton, for engines that cannot take one language from another."""

from __future__ import annotations

from typing import NamedTuple

from callsieve.errors import UsageError
from callsieve.forcing.terms import ANY_CHAR, Alt, Chars, Except, Repeat, Rule, Seq, Term, Text

MOST_STATES = 50_000
_OTHER = ""  # stands for every character that no move names
_BASE_END, _BEGINNING_END, _WHOLE_END = range(3)


class State(NamedTuple):
    accepts: bool
    moves: dict[int, Chars]  # by the state that they lead to


class _Network:
    """A nondeterministic automaton."""

    def __init__(self) -> None:
        self.moves: list[tuple[Chars, int] | None] = [None] * 3
        self._skips: list[list[int]] = [[], [], []]

    def _new(self, move: tuple[Chars, int] | None, *skips: int) -> int:
        self.moves.append(move)
        self._skips.append(list(skips))
        return len(self.moves) - 1

    def add(self, term: Term, then: int) -> int:
        if isinstance(term, Chars):
            return self._new((term, then))
        if isinstance(term, Alt):
            return self._new(None, *(self.add(option, then) for option in term.options))
        if isinstance(term, Repeat):
            return self._add_repeat(term, then)
        if isinstance(term, Rule):
            return self.add(term.body, then)
        assert isinstance(term, (Text, Seq))
        for item in reversed(term.items if isinstance(term, Seq) else [Chars(char) for char in term.text]):
            then = self.add(item, then)
        return then

    def _add_repeat(self, term: Repeat, then: int) -> int:
        entry = self._new(None, then)
        if term.most is None:
            self._skips[entry].append(self.add(term.body, entry))
        for _ in range(term.least, term.most or 0):
            entry = self._new(None, then, self.add(term.body, entry))
        for _ in range(term.least):
            entry = self.add(term.body, entry)
        return entry

    def closure(self, waiting: list[int]) -> frozenset[int]:
        seen = set()
        while waiting:
            place = waiting.pop()
            if place not in seen:
                seen.add(place)
                waiting += self._skips[place]
        return frozenset(place for place in seen if not self._skips[place])


def automaton(term: Except) -> dict[int, State]:
    """The states from which a match can be completed. It starts at 0."""
    network = _Network()
    entries = [network.add(term.base, _BASE_END)]
    in_base = range(3, len(network.moves))
    entries += [network.add(term.beginning, _BEGINNING_END), network.add(term.whole, _WHOLE_END)]
    subsets = [network.closure(entries)]
    numbers = {subsets[0]: 0}
    states = {}
    for number, subset in enumerate(subsets):
        if number > MOST_STATES:
            raise UsageError(f"free text in this grammar needs over {MOST_STATES} states: offer fewer tools")
        moves = [move for place in subset if (move := network.moves[place])]
        named = sorted({char for chars, _ in moves for char in chars.chars})
        by_places: dict[tuple[int, ...], list[str]] = {}
        for char in [*named, _OTHER]:
            by_places.setdefault(tuple(then for chars, then in moves if chars.takes(char)), []).append(char)
        by_target: dict[int, list[str]] = {}
        for places, chars in by_places.items():
            target = network.closure(list(places))
            if _BEGINNING_END not in target and (_BASE_END in target or any(place in in_base for place in target)):
                if target not in numbers:
                    numbers[target] = len(subsets)
                    subsets.append(target)
                by_target.setdefault(numbers[target], []).extend(chars)
        classes = {target: _class_of(chars, named) for target, chars in by_target.items()}
        states[number] = State(_BASE_END in subset and _WHOLE_END not in subset, classes)
    return _trimmed(states)


def _class_of(chars: list[str], named: list[str]) -> Chars:
    if _OTHER not in chars:
        return Chars(chars)
    return Chars(set(named) - set(chars), negated=True) if len(chars) <= len(named) else ANY_CHAR


def _trimmed(states: dict[int, State]) -> dict[int, State]:
    sources: dict[int, list[int]] = {number: [] for number in states}
    for number, state in states.items():
        for target in state.moves:
            sources[target].append(number)
    waiting = [number for number, state in states.items() if state.accepts]
    alive = set(waiting)
    while waiting:
        found = set(sources[waiting.pop()]) - alive
        alive |= found
        waiting += found
    return {
        number: State(state.accepts, {target: chars for target, chars in state.moves.items() if target in alive})
        for number, state in states.items()
        if number in alive
    }
