"""Tells whether a closer stands inside an element or a CDATA section of the raw value that it would end."""

from __future__ import annotations

from callsieve.engine.escapes import Unescaper
from callsieve.engine.tape import Tape


class Nesting:
    def __init__(self, settings: dict[str, str], key: str, start: int) -> None:
        prefix = settings.get("prefix", "")
        # Only an element that is named like the key can end with the value's own closer.
        self._tags = (f"{prefix}<{key}>", f"{prefix}</{key}>") if settings.get("reading") == "xml" else None
        self._unescaper = Unescaper("cdata") if settings.get("escapes") == "cdata" else None
        self._read = start
        self._depth = 0

    def is_open_at(self, tape: Tape, position: int) -> bool:
        text = tape.slice(self._read, position)
        self._read = position
        if self._tags is not None:
            self._depth += text.count(self._tags[0]) - text.count(self._tags[1])
        if self._unescaper is not None:
            self._unescaper.feed(text, False)
        return self._depth > 0 or (self._unescaper is not None and self._unescaper.in_section)
