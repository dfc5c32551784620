"""Read and check a client's chat request. Fields that the proxy does not use are left to the upstream."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, NoReturn

from callsieve.adapters.base import Json
from callsieve.proxy.errors import bad_request
from callsieve.tools.toolbox import Toolbox

MAX_CHOICES = 128
_FIELD_TYPES = {
    "model": (str, "a string"),
    "stream": (bool, "true or false"),
    "stream_options": (dict, "an object"),
    "n": (int, "an integer"),
    "tools": (list, "an array"),
    "parallel_tool_calls": (bool, "true or false"),
    "response_format": (dict, "an object"),
    "chat_template_kwargs": (dict, "an object"),
    "preserved_tokens": (list, "an array"),
}


@dataclass(frozen=True)
class ToolChoice:
    """`tool_choice` and `parallel_tool_calls` in one. `names` is None when the model may call anything."""

    names: frozenset[str] | None
    required: bool
    parallel: bool

    @property
    def mode(self) -> str:
        return "required" if self.required else "none" if self.names == frozenset() else "auto"

    def allows(self, name: str) -> bool:
        return self.names is None or name in self.names


@dataclass(frozen=True)
class ChatRequest:
    body: Json
    tools: list[Json]
    choice: ToolChoice
    n: int
    stream: bool

    @property
    def callable_tools(self) -> list[Json]:
        return [tool for tool in self.tools if self.choice.allows(tool["function"]["name"])]


def read_request(raw: bytes) -> ChatRequest:
    try:
        body = json.loads(raw, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise bad_request(f"the request is not valid JSON: {error}") from None
    if not isinstance(body, dict):
        raise bad_request("the request must be a JSON object")
    for field, (kind, description) in _FIELD_TYPES.items():
        if body.get(field) is not None and type(body[field]) is not kind:
            raise bad_request(f"{field} must be {description}", field)
    if body.get("functions") or body.get("function_call"):
        raise bad_request("functions and function_call are not supported: use tools and tool_choice", "functions")
    n = 1 if body.get("n") is None else body["n"]
    if not 1 <= n <= MAX_CHOICES:
        raise bad_request(f"n must be between 1 and {MAX_CHOICES}", "n")
    _check_messages(body.get("messages"))
    tools = body.get("tools") or []
    choice = _read_choice(body, _function_names(tools, "tools"))
    Toolbox(tools)  # raises for a wrong definition, before the model has spent any time on it
    return ChatRequest(body, tools, choice, n, bool(body.get("stream")))


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _check_messages(messages: Any) -> None:
    if not isinstance(messages, list) or not messages:
        raise bad_request("messages must be an array of at least one message", "messages")
    for index, message in enumerate(messages):
        place = f"messages[{index}]"
        if not isinstance(message, dict) or not isinstance(message.get("role"), str):
            raise bad_request(f"{place} must be an object with a role", place)
        if not isinstance(message.get("content"), str | list | None):
            raise bad_request(f"{place}.content must be a string or an array of parts", f"{place}.content")
        _function_names(message.get("tool_calls") or [], f"{place}.tool_calls")


def _function_names(entries: Any, place: str) -> frozenset[str]:
    if not isinstance(entries, list):
        raise bad_request(f"{place} must be an array", place)
    return frozenset(_function_name(entry, f"{place}[{index}]") for index, entry in enumerate(entries))


def _function_name(entry: Any, place: str) -> str:
    match entry:
        case {"function": {"name": str(name)}} if name:
            return name
    raise bad_request(f'{place} must look like {{"type": "function", "function": {{"name": ...}}}}', place)


def _read_choice(body: Json, offered: frozenset[str]) -> ToolChoice:
    parallel = body.get("parallel_tool_calls") is not False
    match body.get("tool_choice"):
        case None | "auto" if offered:
            return ToolChoice(None, False, parallel)
        case None | "auto" | "none":
            return ToolChoice(frozenset(), False, parallel)
        case "required":
            names, required = offered, True
        case {"allowed_tools": {"mode": "auto" | "required" as mode, "tools": tools}}:
            names, required = _function_names(tools, "tool_choice.allowed_tools.tools"), mode == "required"
        case dict(named):
            names, required, parallel = frozenset([_function_name(named, "tool_choice")]), True, False
        case _:
            raise bad_request('tool_choice must be "auto", "none", "required" or name a function', "tool_choice")
    if unknown := sorted(names - offered):
        raise bad_request(f"tool_choice names {unknown[0]!r}, which is not in tools", "tool_choice")
    if required and not names:
        raise bad_request("tool_choice requires a call, but there is no tool to call", "tool_choice")
    return ToolChoice(names, required, parallel)
