"""Colour, and a model's text made safe to show."""

from __future__ import annotations

import os
import re
import sys

_STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "blue": "34", "cyan": "36"}


def wants_colour() -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


def paint(text: str, *styles: str) -> str:
    """Control characters are spelled out, so that an output cannot steer the terminal."""
    text = re.sub(r"[\0-\10\13-\37\177-\237]", lambda found: repr(found[0])[1:-1], text.replace("\r\n", "\n"))
    if not styles or not text or not wants_colour():
        return text
    return f"\x1b[{';'.join(_STYLES[style] for style in styles)}m{text}\x1b[0m"
