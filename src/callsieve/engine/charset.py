# cython: boundscheck=False, wraparound=False
"""Runs through text to the next character that matters: a loop when compiled, a regular expression when not."""

from __future__ import annotations

import re

COMPILED = not __file__.endswith((".py", ".pyc"))
_compiled = COMPILED
_LONG = 256
_BLOCK = 4096
_FEW = 4


class CharSet:
    __slots__ = ("_few", "_search", "_table", "_wide", "chars", "followers")

    def __init__(self, chars: str | None, followers: dict[str, str] | None = None) -> None:
        """None stands for every character. One that has `followers` counts only before one of them, or at the end."""
        self.chars = chars
        self.followers = followers or None
        self._few = chars is not None and len(chars) <= _FEW
        if _compiled:
            table = bytearray(b"\1" * 128 if chars is None else 128)
            self._wide = None if chars is None else "".join([char for char in chars if ord(char) > 127])
            for char in chars or "":
                if ord(char) < 128:
                    table[ord(char)] = 1
            self._table = bytes(table)
        else:
            self._search = re.compile(_expression(chars, followers or {})).search

    def find(self, text: str, start: int, end: int) -> int:
        """The index of the first member in text[start:end], else `end`."""
        if end - start > _LONG and self._few:
            start = self._leap(text, start, end)
        if not _compiled:
            found = self._search(text, start, end)
            return end if found is None else found.start()
        table = self._table
        wide = self._wide
        for index in range(start, end):
            char = text[index]
            if table[ord(char)] if ord(char) < 128 else wide is None or (wide and char in wide):
                followers = None if self.followers is None or index + 1 == end else self.followers.get(char)
                if followers is None or text[index + 1] in followers:
                    return index
        return end

    def misses(self, text: str) -> bool:
        if _compiled:
            return self.find(text, 0, len(text)) == len(text)
        return self._search(text) is None

    def _leap(self, text: str, start: int, end: int) -> int:
        """str.find is far faster. It goes by blocks, so that a rare character is not sought to the end each time."""
        while start < end:
            stop = first = min(end, start + _BLOCK)
            for char in self.chars or "":
                index = text.find(char, start, first)
                if index >= 0:
                    first = index
            if first < stop:
                return first
            start = stop
        return end


def _expression(chars: str | None, followers: dict[str, str]) -> str:
    if not chars:
        return "(?s)." if chars is None else "(?!)"
    unless = [
        f"(?<={re.escape(char)})[^{re.escape(after)}]" if after else f"(?<={re.escape(char)})."
        for char, after in followers.items()
    ]
    return f"(?s)[{re.escape(chars)}]" + (f"(?!{'|'.join(unless)})" if unless else "")


class StringBody:
    """The inside of a JSON string, short escapes included."""

    __slots__ = ("_match",)

    def __init__(self) -> None:
        if not _compiled:
            # The bound keeps the expression's own stack small.
            self._match = re.compile(r'[^"\\\0-\37]*(?:\\["\\/bfnrt][^"\\\0-\37]*){0,1024}').match

    def skip(self, text: str, start: int, end: int) -> int:
        """The index of a quote, a control character or a backslash that needs a closer look, else `end`."""
        if not _compiled:
            return self._match(text, start, end).end()  # type: ignore[union-attr]
        index = start
        while index < end:
            char = text[index]
            if char == "\\":
                if index + 1 == end or text[index + 1] not in '"\\/bfnrt':
                    break
                index += 1
            elif char == '"' or ord(char) < 32:
                break
            index += 1
        return index
