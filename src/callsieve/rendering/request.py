"""Checks what `render` is given, and makes plain items of it."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from callsieve.engine.events import Call
from callsieve.errors import UsageError
from callsieve.rendering.writer import Item

MAX_DEPTH = 200


def read_items(content: Any, reasoning: Any, calls: Any) -> list[Item]:
    items = []
    for kind, label, text in (("reasoning", "reasoning", reasoning), ("text", "content", content)):
        if not isinstance(text, str) and text is not None:
            raise UsageError(f"{label} must be a str, not {type(text).__name__}")
        items += [Item(kind, text)] if text else []
    if isinstance(calls, (str, bytes, Mapping)) or not isinstance(calls or (), Iterable):
        raise UsageError(f"calls must be a list of calls, not {type(calls).__name__}")
    return items + [_call(call, f"calls[{index}]") for index, call in enumerate(calls or ())]


def _call(call: Any, place: str) -> Item:
    if isinstance(call, Call):
        call = {"name": call.name, "arguments": call.arguments, "id": call.id}
    if not isinstance(call, Mapping):
        raise UsageError(f"{place} must be a Call or a mapping, not {type(call).__name__}")
    inner = call["function"] if isinstance(call.get("function"), Mapping) else call  # as in a chat message
    name, arguments, id_ = inner.get("name"), inner.get("arguments"), call.get("id")
    if not isinstance(name, str) or not name:
        raise UsageError(f"{place} has no name")
    if arguments is None and (others := [key for key in ("args", "parameters", "input") if key in inner]):
        raise UsageError(f"{place} has {others[0]!r}; a call's arguments go under 'arguments'")
    if not isinstance(id_, str) and id_ is not None:
        raise UsageError(f"the id of {place} must be a str, not {type(id_).__name__}")
    try:
        arguments = json.loads(arguments) if isinstance(arguments, str) else {} if arguments is None else arguments
    except (ValueError, RecursionError) as error:
        raise UsageError(f"the arguments of {place} are not valid JSON: {error}") from None
    if not isinstance(arguments, Mapping):
        raise UsageError(f"the arguments of {place} must be an object, not {type(arguments).__name__}")
    return Item("call", name, _plain(arguments, f"{place}['arguments']", 0), id_ or None)


def _plain(value: Any, place: str, depth: int) -> Any:
    """A copy of JSON's own types."""
    if depth > MAX_DEPTH:
        raise UsageError(f"{place[:60]}... is nested more than {MAX_DEPTH} deep")
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise UsageError(f"{place} has the key {key!r}, which is not a string")
        return {key: _plain(item, f"{place}[{key!r}]", depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item, f"{place}[{index}]", depth + 1) for index, item in enumerate(value)]
    if isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"{place} is {value}, which JSON cannot hold")
    try:
        return value if type(value) is str else json.loads(json.dumps(value))
    except (TypeError, ValueError) as error:
        raise UsageError(f"{place} is not JSON: {error}") from None
