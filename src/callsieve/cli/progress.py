"""A progress bar on standard error, drawn only on a terminal."""

from __future__ import annotations

import shutil
import sys
import time

_WIDTH = 24
_SECONDS_BETWEEN_DRAWS = 0.1


class Progress:
    def __init__(self, total: int | None, unit: str) -> None:
        """`total` is in whatever `advance` counts as work; None if it is not known."""
        self._total, self._unit = total, unit
        self._work = self._count = 0
        self._drawn_at = 0.0
        self._shown = sys.stderr.isatty()

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        if self._shown:
            self._draw()
            print(file=sys.stderr)

    def advance(self, work: int = 1) -> None:
        self._work += work
        self._count += 1
        if self._shown and time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_DRAWS:
            self._draw()

    def clear(self) -> None:
        """Make room for a line of other output."""
        if self._shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _draw(self) -> None:
        line = f"{self._count:,} {self._unit}"
        if self._total:
            share = min(self._work / self._total, 1)
            line = f"[{'#' * round(share * _WIDTH):.<{_WIDTH}}] {share:4.0%}  {line}"
        print(f"\r{line[: shutil.get_terminal_size().columns - 1]}\x1b[K", end="", file=sys.stderr, flush=True)
        self._drawn_at = time.monotonic()
