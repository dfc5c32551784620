"""What the vLLM and SGLang plugins have in common: their parsers' names, and one response's state."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import callsieve
from callsieve import Format
from callsieve.adapters.formats import without_calls
from callsieve.adapters.reply import Piece, Reply
from callsieve.errors import FormatError

NAME = "callsieve"
FORMAT_VARIABLE = "CALLSIEVE_FORMAT"

# Servers make their parsers anew for every request.
_load = lru_cache(maxsize=None)(callsieve.load)


@lru_cache(maxsize=8)
def _infer(template: str) -> Format:
    return callsieve.infer(template)


def parser_names() -> dict[str, str]:
    """Each value of the servers' flags, and the catalog format that it names, if any."""
    return {NAME: ""} | {f"{NAME}:{name}": name for name in callsieve.formats()}


def find_format(name: str, tokenizer: Any) -> Format:
    if name := name or os.environ.get(FORMAT_VARIABLE, ""):
        return _load(name)
    template = getattr(tokenizer, "chat_template", None)
    if isinstance(template, dict):
        template = template.get("tool_use") or template.get("default")
    if not template:
        raise FormatError(f"the tokenizer has no chat template to infer from: use {NAME}:NAME or set {FORMAT_VARIABLE}")
    return _infer(template)


def function_tools(tools: Sequence[Any] | None) -> list[dict[str, Any]]:
    """The request's tools as plain data, without those that the server runs itself."""
    return [tool.model_dump(exclude_none=True, by_alias=True) for tool in tools or [] if tool.type == "function"]


class Response:
    """With `tools` empty, whatever looks like a call stays in the content. None means that they are not known."""

    def __init__(self, fmt: Format, tools: list[dict[str, Any]] | None, prompt: str = "") -> None:
        self._matcher = (without_calls(fmt) if tools == [] else fmt).matcher(tools=tools, prompt=prompt)
        self._reply = Reply(calls_as_text=tools == [])

    def feed(self, text: str) -> list[Piece]:
        return self._reply.feed(self._matcher.feed(text))

    def finish(self, *, cut_off: bool = False) -> list[Piece]:
        return self._reply.feed(self._matcher.finish(truncated=cut_off)) + self._reply.finish(cut_off=cut_off)
