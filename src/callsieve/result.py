"""A whole output's events, sorted by kind."""

from __future__ import annotations

from typing import Any

from callsieve.engine.events import Call, Event, Incomplete, Reasoning, Text, Value


class Result:
    __slots__ = ("_events",)

    def __init__(self, events: list[Event]) -> None:
        self._events = events

    @property
    def events(self) -> list[Event]:
        return self._events[:]

    @property
    def content(self) -> str:
        return "".join([event.text for event in self._events if type(event) is Text])

    @property
    def reasoning(self) -> str:
        return "".join([event.text for event in self._events if type(event) is Reasoning])

    @property
    def incomplete(self) -> str:
        return "".join([event.text for event in self._events if type(event) is Incomplete])

    @property
    def calls(self) -> list[Call]:
        return [event for event in self._events if type(event) is Call]

    @property
    def values(self) -> list[Any]:
        return [event.value for event in self._events if type(event) is Value]

    def _fields(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("content", "reasoning", "calls", "values", "incomplete")}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and self._fields() == other._fields()

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self._events,)

    def __repr__(self) -> str:
        return f"Result({', '.join(f'{name}={value!r}' for name, value in self._fields().items() if value)})"
