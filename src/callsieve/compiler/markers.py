"""Decides, one literal character at a time, whether a path has passed an opening marker."""

from __future__ import annotations

from typing import NamedTuple

_OUTSIDE, _INSIDE, _WITH_LETTER = range(3)


class Marker(NamedTuple):
    state: str = "undecided"  # or marked, unmarked, or grouped while inside a group labelled marker
    angle: int = _OUTSIDE
    bracket: int = _OUTSIDE

    @property
    def marked(self) -> bool:
        return self.state == "marked"

    def after(self, char: str) -> Marker:
        if self.state != "undecided":
            return self
        if (char == ">" and self.angle == _WITH_LETTER) or (char == "]" and self.bracket == _WITH_LETTER):
            return MARKED
        return Marker(self.state, _track(self.angle, char, "<", ">"), _track(self.bracket, char, "[", "]"))

    def at_hole(self) -> Marker:
        if self.state != "undecided":
            return self
        return MARKED if self.angle == _WITH_LETTER else Marker("unmarked")


MARKED = Marker("marked")


def _track(level: int, char: str, opener: str, closer: str) -> int:
    if char == opener:
        return max(level, _INSIDE)
    if char == closer:
        return _OUTSIDE
    return _WITH_LETTER if level and char.isalpha() else level
