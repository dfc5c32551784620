"""Ask the upstream what it is and which model it serves."""

from __future__ import annotations

import asyncio
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import callsieve
from callsieve import Format
from callsieve.adapters.base import Json
from callsieve.proxy.errors import ProxyError
from callsieve.proxy.prompt import Template
from callsieve.proxy.settings import Settings
from callsieve.proxy.upstream import Upstream

# Answers that say nothing about whether a route exists: a wrong key, or a server that is busy or still loading.
_INCONCLUSIVE = (401, 403, 408, 429, 500, 502, 503, 504)
_preparing = threading.Lock()


@dataclass(frozen=True)
class Profile:
    server: str  # "llamacpp", "vllm", "sglang", or whatever else /v1/models calls its owner
    context_length: int | None
    template: Template | None
    format: Format | None
    end_tokens: frozenset[str]
    doubt: ProxyError | None  # why the upstream must be asked again

    def format_for(self, model: str) -> Format:
        if self.format:
            return self.format
        if not model.lower().endswith(".toml"):  # a client must not make the proxy open a file
            with suppress(callsieve.Error):
                return callsieve.load(model)
        message = f"no format is known for the model {model!r}: start the proxy with --format or --template"
        raise self.doubt or ProxyError(400, "unknown_format", message, param="model")


async def discover(upstream: Upstream, settings: Settings) -> Profile:
    doubts: list[ProxyError] = []

    async def ask(path: str, body: Json | None = None) -> Json:
        try:
            return await upstream.fetch(path, body)
        except ProxyError as error:
            if error.code in ("upstream_unreachable", "upstream_timeout"):
                raise
            if error.status in _INCONCLUSIVE and error.code != "upstream_invalid":
                doubts.append(error)
            return {}

    match await ask("/v1/models"):
        case {"data": [dict(model), *_]}:
            pass
        case _:
            model = {}
    properties = await ask("/props")
    server = "llamacpp" if "chat_template" in properties else _text(model.get("owned_by"))
    if server == "vllm":
        properties = await ask("/tokenizer_info")

    source = settings.template or _text(properties.get("chat_template"))
    eos_token = settings.eos_token or _text(properties.get("eos_token"))
    # Servers put the first token before a prompt themselves, if the tokenizer says so; two of them spoil the output.
    bos_token = _text(properties.get("bos_token")) if "bos_token" in source else ""
    if bos_token and (await ask("/tokenize", {"content": "", "prompt": "", "add_special": True})).get("tokens") != []:
        bos_token = ""

    try:
        template, found = await asyncio.to_thread(prepare_template, source, bos_token, eos_token, settings.format)
    except callsieve.Error as error:
        if not settings.format:
            message = f"the upstream's chat template is of no use ({error}): start the proxy with --format"
            raise ProxyError(502, "unusable_template", message) from None
        template, found = None, settings.format
    end_tokens = frozenset(filter(None, [eos_token, template.end_of_turn if template else ""]))
    context_length = model.get("max_model_len") if isinstance(model.get("max_model_len"), int) else None
    return Profile(server, context_length, template, found, end_tokens, doubts[0] if doubts else None)


def prepare_template(source: str, bos: str, eos: str, named: Format | None) -> tuple[Template | None, Format | None]:
    with _preparing:  # many first requests may arrive together
        return _prepare(source, bos, eos, named) if source else (None, named)


@lru_cache(maxsize=4)
def _prepare(source: str, bos: str, eos: str, named: Format | None) -> tuple[Template, Format]:
    return Template(source, bos, eos), named or callsieve.infer(source)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""
