"""The one server that the proxy talks to. Every way in which it can fail leaves here as a ProxyError."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import aiohttp

from callsieve.adapters.base import Json
from callsieve.proxy.errors import ProxyError, bad_answer, cut_short

MAX_ANSWER_BYTES = 64 * 2**20
_CONNECT_SECONDS = 10
_ERROR_CHARACTERS = 2000
_PASSED_HEADERS = ("authorization", "api-key", "x-api-key", "openai-organization", "openai-project")


def open_session(timeout: float) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        # A kept connection may be closed just as it is reused, and a generation is not safe to retry.
        connector=aiohttp.TCPConnector(limit=0, force_close=True),
        timeout=aiohttp.ClientTimeout(sock_connect=min(timeout, _CONNECT_SECONDS), sock_read=timeout),
        cookie_jar=aiohttp.DummyCookieJar(),  # one client's cookies must not go out with another's request
    )


class Upstream:
    """The upstream as one client sees it, with that client's key."""

    def __init__(self, session: aiohttp.ClientSession, root: str, client_headers: Mapping[str, str]) -> None:
        self._session, self._root = session, root
        self._headers = {name: client_headers[name] for name in _PASSED_HEADERS if name in client_headers}

    async def fetch(self, path: str, body: Json | None = None) -> Json:
        async with self._request(path, body) as response:
            return _decode(await _read(response))

    @asynccontextmanager
    async def complete(self, path: str, body: Json) -> AsyncIterator[AsyncIterator[Json | None]]:
        """The answer's chunks, then None if it says that it is done. Leaving the block hangs up."""
        async with self._request(path, body) as response:
            is_stream = response.content_type == "text/event-stream"
            yield _stream(response) if is_stream else _whole(_decode(await _read(response)))

    @asynccontextmanager
    async def _request(self, path: str, body: Json | None) -> AsyncIterator[aiohttp.ClientResponse]:
        method = "GET" if body is None else "POST"
        try:
            async with self._session.request(
                method, self._root + path, json=body, headers=self._headers, allow_redirects=False
            ) as response:
                if response.status != 200:
                    raise _refusal(response, await _read(response))
                yield response
        except asyncio.TimeoutError:
            raise ProxyError(504, "upstream_timeout", "the upstream was silent for too long") from None
        except aiohttp.ClientConnectorError:
            raise ProxyError(502, "upstream_unreachable", "the proxy cannot connect to its upstream") from None
        except aiohttp.ClientResponseError:
            raise bad_answer("it is not HTTP") from None
        except aiohttp.ClientError:
            raise cut_short() from None


async def _read(response: aiohttp.ClientResponse) -> bytes:
    data = bytearray()
    async for block in response.content.iter_any():
        data += block
        _check_size(len(data))
    return bytes(data)


async def _whole(answer: Json) -> AsyncIterator[Json | None]:
    yield answer
    yield None


async def _stream(response: aiohttp.ClientResponse) -> AsyncIterator[Json | None]:
    line, data = bytearray(), bytearray()
    async for block in response.content.iter_any():
        *line_ends, rest = block.split(b"\n")
        for line_end in line_ends:
            line += line_end
            if line.startswith(b"data:"):
                data += line[5:] + b"\n"
            elif data and not line.strip():
                if data.strip() == b"[DONE]":
                    yield None
                    return
                if data.strip():
                    yield _decode(data)
                data.clear()
            line.clear()
        line += rest
        _check_size(len(line) + len(data))


def _check_size(size: int) -> None:
    if size > MAX_ANSWER_BYTES:
        raise bad_answer(f"it is longer than {MAX_ANSWER_BYTES} bytes")


def _decode(data: bytes | bytearray) -> Json:
    try:
        answer = json.loads(data)
    except (ValueError, RecursionError):
        raise bad_answer("it is not JSON") from None
    if not isinstance(answer, dict):
        raise bad_answer("it is not a JSON object")
    if answer.get("error") or answer.get("object") == "error":
        raise ProxyError(502, "upstream_error", f"the upstream failed: {_explain(answer)[0]}")
    return answer


def _refusal(response: aiohttp.ClientResponse, data: bytes) -> ProxyError:
    try:
        message, code = _explain(json.loads(data))
    except (ValueError, RecursionError):
        message, code = _explain(data.decode(errors="replace").strip() or response.reason)
    return ProxyError(
        response.status if 400 <= response.status < 600 else 502,
        code,
        f"the upstream answered {response.status}: {message}",
        retry_after=response.headers.get("retry-after"),
    )


def _explain(answer: Any) -> tuple[str, str]:
    """The message and the code of an error, however the server nests them."""
    if isinstance(answer, dict):
        answer = answer.get("error") or answer
    fields = answer if isinstance(answer, dict) else {}
    message, code = fields.get("message") or fields.get("detail") or answer, fields.get("code")
    return str(message)[:_ERROR_CHARACTERS], code if isinstance(code, str) else "upstream_error"
