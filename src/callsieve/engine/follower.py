"""Follows JSON that a failed candidate began, so that what is nested in it is not taken for a call."""

from __future__ import annotations

from heapq import heappop, heappush

from callsieve.engine.codes import MORE
from callsieve.engine.json_scanner import JsonScanner, Rules
from callsieve.engine.program import ANY_SHAPE, Step
from callsieve.engine.tape import Tape


class Follower:
    def __init__(self, tape: Tape, rules: Rules, steps: list[Step]) -> None:
        self._tape = tape
        self._rules = rules
        self._steps = steps
        self._waiting: list[tuple[int, int]] = []  # a heap of starts, each with its step's number
        self._scanner: JsonScanner | None = None
        self._start = 0  # of the latest value
        self.reached = 0  # in it

    def add(self, begun: list[tuple[int, int]], released_from: int) -> None:
        for entry in begun:
            if entry[0] >= released_from:
                heappush(self._waiting, entry)

    def is_idle(self) -> bool:
        return self._scanner is None and not self._waiting

    def covers(self, position: int) -> bool:
        self.advance(position + 1)
        return self._start < position < self.reached

    def advance(self, target: int) -> None:
        tape = self._tape
        while self.reached < target:
            scanner = self._scanner
            if scanner is None:
                if not self._waiting or self._waiting[0][0] >= target:
                    return
                self._begin_next()
                continue
            tape.seek(self.reached)
            base = tape.base
            end = min(len(tape.text), target - base)
            if scanner.scan(tape.text, self.reached - base, end, base) == MORE:
                self.reached = base + end
            else:
                self.reached = scanner.stop
                self._scanner = None

    def _begin_next(self) -> None:
        start, number = heappop(self._waiting)
        if start < self.reached:
            return
        step = self._steps[number]
        if step.dialect is None:
            scanner = JsonScanner(self._tape, ANY_SHAPE, self._rules, step.marked)
        else:
            scanner = step.dialect(step, ANY_SHAPE, self._rules)
        scanner.following = True
        self._scanner = scanner
        self._start = start
        self.reached = start
