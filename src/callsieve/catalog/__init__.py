"""Finds formats by name. The formats themselves are the TOML files beside this one."""

from __future__ import annotations

import os
from functools import cache
from pathlib import Path

from callsieve.errors import FormatError, UsageError
from callsieve.format import Format
from callsieve.formatfile import FormatFile, read_format_file

_FOLDER = Path(__file__).parent


def formats() -> list[str]:
    """The names of the catalog's formats."""
    return sorted(path.stem for path in _FOLDER.glob("*.toml") if not path.name.startswith("_"))


def load(name: str | os.PathLike[str]) -> Format:
    """A format by its catalog name, alias or model id; from a file if `name` is a path object or ends in .toml."""
    file = find_file(name)
    return _compiled(file.path.stem) if file.path.parent == _FOLDER else file.compile(patterns_of)


def find_file(name: str | os.PathLike[str]) -> FormatFile:
    if isinstance(name, os.PathLike) or (isinstance(name, str) and name.lower().endswith(".toml")):
        return read_format_file(Path(name))
    if not isinstance(name, str):
        raise UsageError(f"a format's name is a str or a path, not {type(name).__name__}")
    return _catalog_file(name)


def patterns_of(name: str) -> tuple[str, ...]:
    return _catalog_file(name).patterns(patterns_of)


@cache
def _catalog_file(name: str) -> FormatFile:
    if f"{name}.toml" not in os.listdir(_FOLDER):
        raise FormatError(f"unknown format {name!r}")
    return read_format_file(_FOLDER / f"{name}.toml")


@cache
def _compiled(name: str) -> Format:
    return _catalog_file(name).compile(patterns_of)
