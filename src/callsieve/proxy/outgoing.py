"""Build the request that goes to the upstream."""

from __future__ import annotations

import json
from contextlib import suppress

import callsieve
from callsieve import Format
from callsieve.adapters.base import Json
from callsieve.adapters.formats import opens_reasoning, reasoning_frame
from callsieve.proxy.discovery import Profile
from callsieve.proxy.errors import ProxyError
from callsieve.proxy.request import ChatRequest
from callsieve.proxy.upstream import Upstream

DEFAULT_MAX_TOKENS = 4096
_RESERVED_TOKENS = 16  # a server may keep a few places of the context for itself
_CHAT_FIELDS = {
    *("messages", "tools", "tool_choice", "parallel_tool_calls", "max_completion_tokens", "logprobs", "top_logprobs"),
    *("echo", "chat_template_kwargs", "add_generation_prompt", "documents", "reasoning_effort"),
}
_CONSTRAINT_FIELDS = ("grammar", "ebnf", "regex", "json_schema", "structured_outputs")


def chat_body(request: ChatRequest, fmt: Format) -> Json:
    return {
        **request.body,
        "preserved_tokens": [*(request.body.get("preserved_tokens") or []), *fmt.markers],
        "skip_special_tokens": False,
        "spaces_between_special_tokens": False,
    }


def completion_body(request: ChatRequest, fmt: Format, prompt: str, server: str, *, grammars: bool) -> Json:
    chat = chat_body(request, fmt)
    body = {field: value for field, value in chat.items() if field not in _CHAT_FIELDS and value is not None}
    body["prompt"] = prompt
    if chat.get("max_completion_tokens") is not None:
        body["max_tokens"] = chat["max_completion_tokens"]
    if chat.get("logprobs"):
        body["logprobs"] = chat.get("top_logprobs") or 1
    if request.choice.required:
        body.pop("response_format", None)  # it describes an answer, and a call is wanted instead
    if not any(body.get(field) for field in _CONSTRAINT_FIELDS):
        if (schema := _answer_schema(body)) is not None:
            if opens_reasoning(fmt, prompt):  # the schema holds from the first token, which must be the answer's
                body["prompt"] += reasoning_frame(fmt)[1]
            # llama.cpp reads response_format on its chat route only.
            body |= {"json_schema": schema} if server == "llamacpp" else {}
        elif grammars and _needs_grammar(request, server):
            # Without a grammar the model may still comply, and the result is checked either way.
            with suppress(callsieve.Error):
                body |= _grammar_field(request, fmt, prompt, server)
    return body


async def token_budget(upstream: Upstream, profile: Profile, body: Json) -> Json:
    """A chat has no length limit by default, but a completion stops at 16 tokens everywhere but in llama.cpp."""
    if "max_tokens" in body or profile.server == "llamacpp":
        return {}
    if profile.context_length:
        with suppress(ProxyError):
            question: Json = {field: body[field] for field in ("model", "prompt") if field in body}
            if isinstance(used := (await upstream.fetch("/tokenize", question)).get("count"), int):
                return {"max_tokens": max(1, profile.context_length - used - _RESERVED_TOKENS)}
    return {"max_tokens": DEFAULT_MAX_TOKENS}


def _answer_schema(body: Json) -> object:
    match body.get("response_format"):
        case {"type": "json_schema", "json_schema": {"schema": schema}}:
            return schema
        case {"type": "json_schema" | "json_object"}:
            return {"type": "object"}
    return None


def _needs_grammar(request: ChatRequest, server: str) -> bool:
    # llama.cpp's own chat route holds every call to its schema, and the proxy must do no worse.
    restricted = server == "llamacpp" or request.choice.names is not None or not request.choice.parallel
    return any(restricted or tool["function"].get("strict") for tool in request.tools)


def _grammar_field(request: ChatRequest, fmt: Format, prompt: str, server: str) -> Json:
    grammar = fmt.grammar(
        request.callable_tools or request.tools,
        choice=request.choice.mode,
        syntax="structural-tag" if server in ("vllm", "sglang") else "gbnf",
        parallel=request.choice.parallel,
        prompt=prompt,
    )
    if server == "vllm":
        return {"structured_outputs": {"structural_tag": grammar}}
    return {"response_format": json.loads(grammar)} if server == "sglang" else {"grammar": grammar}
