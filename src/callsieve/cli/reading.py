"""Reads a file or standard input as it arrives."""

from __future__ import annotations

import codecs
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO

from callsieve.errors import UsageError

_READ_SIZE = 65_536
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def open_input(name: str) -> AbstractContextManager[BinaryIO]:
    if name == "-" and sys.stdin is None:
        raise UsageError("standard input is closed; name a file")
    return nullcontext(sys.stdin.buffer) if name == "-" else Path(name).open("rb")


def read_text(file: BinaryIO) -> Iterator[str]:
    """The file's text as it arrives. Bytes that cannot be decoded become U+FFFD, with one warning."""
    read = file.read1  # type: ignore[attr-defined]
    data = read(_READ_SIZE)
    encoding = "utf-16" if data.startswith(_UTF16_MARKS) else "utf-8-sig"
    decoder = codecs.getincrementaldecoder(encoding)()
    while True:
        state = decoder.getstate()
        try:
            yield decoder.decode(data, not data)
        except UnicodeError:
            print("callsieve: warning: the input is not valid UTF-8; bad bytes become U+FFFD", file=sys.stderr)
            decoder.setstate(state)
            decoder.errors = "replace"
            yield decoder.decode(data, not data)
        if not data:
            return
        data = read(_READ_SIZE)


def read_lines(file: BinaryIO) -> Iterator[str]:
    """Only a line feed ends a line: JSON may hold the other characters that Python splits at."""
    parts: list[str] = []
    for chunk in read_text(file):
        *whole, rest = chunk.split("\n")
        for line in whole:
            yield "".join([*parts, line])
            parts = []
        parts.append(rest)
    yield "".join(parts)
