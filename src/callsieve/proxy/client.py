"""The client's side of one chat request: its body, the answer, keep-alives, and noticing that it has left."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncIterator, Coroutine, Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from callsieve.adapters.base import Json
from callsieve.proxy.errors import ProxyError

_MAX_UNSENT_BYTES = 65_536
# ASCII, because a model can write half of a surrogate pair, which UTF-8 cannot carry.
_ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=True)
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


def json_response(body: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(_encode(body), status, headers, "application/json")


def error_response(error: ProxyError) -> Response:
    return json_response(error.body(), error.status, error.headers)


def _encode(body: Json) -> bytes:
    return _ENCODER.encode(body).encode()


class Client:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._request, self._send = Request(scope, receive), send
        self.headers = self._request.headers
        self._last_sent: float | None = None
        self._unsent = bytearray()
        self._has_unsent, self._writing = asyncio.Event(), asyncio.Lock()

    async def read_body(self, limit: int) -> bytes:
        too_large = ProxyError(413, "request_too_large", f"the request is larger than {limit} bytes")
        if int(self.headers.get("content-length", 0)) > limit:
            raise too_large
        body = bytearray()
        async for block in self._request.stream():
            body += block
            if len(body) > limit:
                raise too_large
        return bytes(body)

    async def while_connected(self, work: Coroutine[Any, Any, None]) -> None:
        """Once the body is read, all that a client can still send is word that it has left."""
        await _race(work, self._request.receive())

    async def respond(self, response: Response) -> None:
        await response(self._request.scope, self._request.receive, self._send)

    async def stream(self, chunks: AsyncIterator[Json], keep_alive: float) -> None:
        await self._send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        self._last_sent = time.monotonic()
        await _race(self._relay(chunks), self._flush(), self._keep_alive(keep_alive))
        await self._write(b"data: [DONE]\n\n", more=False)

    async def fail(self, error: ProxyError) -> None:
        """A stream that has begun cannot change its status, so it ends with an error event and no [DONE]."""
        if self._last_sent is None:
            await self.respond(error_response(error))
        else:
            await self._write(b"data: %b\n\n" % _encode(error.body()), more=False)

    async def _relay(self, chunks: AsyncIterator[Json]) -> None:
        async for chunk in chunks:
            self._unsent += b"data: %b\n\n" % _encode(chunk)
            self._has_unsent.set()
            if len(self._unsent) > _MAX_UNSENT_BYTES:
                await self._write(b"")  # this waits for a slow client, and so slows the upstream

    async def _flush(self) -> None:
        """Chunks that arrived together leave together, which lets a proxy that has fallen behind catch up."""
        while await self._has_unsent.wait():
            await self._write(b"")

    async def _keep_alive(self, interval: float) -> None:
        while self._last_sent is not None:
            if (wait := self._last_sent + interval - time.monotonic()) > 0:
                await asyncio.sleep(wait)
            else:
                await self._write(b": keep-alive\n\n")

    async def _write(self, data: bytes, *, more: bool = True) -> None:
        async with self._writing:
            size = len(self._unsent)
            self._has_unsent.clear()
            self._last_sent = time.monotonic()
            await self._send({"type": "http.response.body", "body": bytes(self._unsent + data), "more_body": more})
            del self._unsent[:size]  # only now, since a write that is waiting may be cancelled


async def _race(*jobs: Any) -> None:
    """Run the jobs until one ends, and raise what it raised."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()
