"""Where a generator's decisions come from. Each is a small number, and 0 is always the plainest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")

_MOST_SHRINKING_TRIES = 6000
_LONGEST_CUT = 40


class Discard(Exception):
    """What is being generated cannot be written, or could fairly be read in another way."""


class Choices:
    def below(self, count: int) -> int:
        raise NotImplementedError

    def one_in(self, count: int) -> bool:
        return self.below(count) == count - 1

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def matching(self, regex: str) -> str | None:
        """A string in which the expression is found, if this source can make one."""
        return None


class Seeded(Choices):
    def __init__(self, random: Random) -> None:
        self.made: list[int] = []
        self._random = random.random

    def below(self, count: int) -> int:
        choice = int(self._random() * count)
        self.made.append(choice)
        return choice


class Replayed(Choices):
    """Gives these choices again, and then zeros."""

    def __init__(self, choices: Sequence[int]) -> None:
        self.made: list[int] = []
        self._choices = iter(choices)

    def below(self, count: int) -> int:
        self.made.append(min(next(self._choices, 0), count - 1))
        return self.made[-1]


def shrink(choices: list[int], cost: Callable[[Choices], int | None]) -> list[int]:
    """Choices that still fail, at a lower cost. `cost` is None for those that do not fail.

    Hypothesis shrinks only what it has drawn itself, and a bulk run is many times faster without it.
    """
    best = (cost(Replayed(choices)) or 0, len(choices), choices)
    tries = 0
    while tries < _MOST_SHRINKING_TRIES:
        before = best
        index = 0
        while index < len(best[2]) and tries < _MOST_SHRINKING_TRIES:
            for simpler in _simpler(best[2], index):
                tries += 1
                replayed = Replayed(simpler)
                found = cost(replayed)
                if found is not None and (found, len(replayed.made), replayed.made) < best:
                    best = (found, len(replayed.made), replayed.made)
                    break
            else:
                index += 1
        if best == before:
            break
    return best[2]


def _simpler(choices: list[int], index: int) -> Iterator[list[int]]:
    head = choices[:index]
    yield head
    for size in range(min(len(choices) - index, _LONGEST_CUT), 0, -1):
        yield head + choices[index + size :]
    for lower in {0, choices[index] // 2, choices[index] - 1} if choices[index] else ():
        for dropped in (0, 1, 2, 3):
            yield [*head, lower, *choices[index + 1 + dropped :]]
