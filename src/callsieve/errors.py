"""Errors for mistakes of the caller. What a model writes never raises."""

from __future__ import annotations

_EXCERPT_RADIUS = 60


class Error(Exception):
    """The base of every error that callsieve raises."""


class UsageError(Error, ValueError):
    """An argument is wrong, or an object was used after its end."""


class FormatError(Error, ValueError):
    """A format cannot be found, or its file is wrong."""


class ToolError(Error, ValueError):
    """A tool definition is wrong."""


class MissingExtraError(Error, ImportError):
    """A feature needs packages that are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)

    def __str__(self) -> str:
        feature, extra = self.args
        return f'{feature} needs the "{extra}" extra: run pip install ".[{extra}]" in a callsieve checkout'


class PatternError(Error, ValueError):
    """A pattern is wrong at `line` and `column`, both counted from 1."""

    def __init__(self, message: str, pattern: str, offset: int, hint: str, source: str = "") -> None:
        super().__init__(message, pattern, offset, hint, source)
        self.message, self.pattern, self.hint = message, pattern, hint
        self.line = pattern.count("\n", 0, offset) + 1
        self.column = offset - pattern.rfind("\n", 0, offset)
        self._offset, self._source = offset, source

    def _within(self, source: str) -> PatternError:
        return PatternError(self.message, self.pattern, self._offset, self.hint, source)

    def __str__(self) -> str:
        from unicodedata import east_asian_width

        line = self.pattern.split("\n")[self.line - 1].replace("\t", " ").rstrip("\r")
        before = line[: self.column - 1][-_EXCERPT_RADIUS:]
        after = line[self.column - 1 :][:_EXCERPT_RADIUS]
        indent = sum(2 if east_asian_width(char) in "WF" else 1 for char in before)
        source = f"{self._source}, " if self._source else ""
        return (
            f"{source}line {self.line}, column {self.column}: {self.message}\n"
            f"  {before}{after}\n  {' ' * indent}^\nhint: {self.hint}"
        )
