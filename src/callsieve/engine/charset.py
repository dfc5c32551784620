"""Runs through text to the next character that matters: a loop when compiled, a regular expression when not."""

from __future__ import annotations

import re

COMPILED = not __file__.endswith((".py", ".pyc"))
_compiled = COMPILED


class CharSet:
    __slots__ = ("_search", "_table", "_wide", "chars")

    def __init__(self, chars: str | None) -> None:
        """None stands for every character."""
        self.chars = chars
        if _compiled:
            table = bytearray(b"\1" * 128 if chars is None else 128)
            self._wide = None if chars is None else "".join([char for char in chars if ord(char) > 127])
            for char in chars or "":
                if ord(char) < 128:
                    table[ord(char)] = 1
            self._table = bytes(table)
        else:
            self._search = re.compile("(?s)." if chars is None else f"[{re.escape(chars)}]" if chars else "(?!)").search

    def find(self, text: str, start: int, end: int) -> int:
        """The index of the first member in text[start:end], else `end`."""
        if not _compiled:
            found = self._search(text, start, end)
            return end if found is None else found.start()
        table = self._table
        wide = self._wide
        for index in range(start, end):
            char = text[index]
            if ord(char) < 128:
                if table[ord(char)]:
                    return index
            elif wide is None or (wide and char in wide):
                return index
        return end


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
