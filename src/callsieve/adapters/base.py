"""The ways to drive an adapter: by hand, or over an iterator, plain or async."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from callsieve import Event, Matcher
from callsieve.adapters.reply import Piece, Problems, Reply, random_id
from callsieve.errors import UsageError

Json = dict[str, Any]


@dataclass(frozen=True)
class End:
    """How the output ended, as the last item of an adapter's source."""

    reason: Literal["stop", "length", "content_filter"] = "stop"
    prompt_tokens: int | None = None
    completion_tokens: int | None = None

    def __post_init__(self) -> None:
        if self.reason not in ("stop", "length", "content_filter"):
            raise UsageError(f"the reason must be stop, length or content_filter, not {self.reason!r}")


Item = str | Event | End


class Adapter(ABC):
    """Writes one response. Its source holds events or, given a `matcher`, the model's text; then perhaps an `End`.

    `new_id(prefix)` makes the id of the response, and of each call that has none of its own.
    """

    _response_prefix: ClassVar[str] = ""
    _call_prefix: ClassVar[str] = "call_"

    def __init__(
        self,
        matcher: Matcher | None = None,
        *,
        model: str = "",
        problems: Problems = "pass",
        stream_arguments: bool = False,
        new_id: Callable[[str], str] = random_id,
    ) -> None:
        self._matcher, self._model, self._stream_arguments = matcher, model, stream_arguments
        self._reply = Reply(
            problems=problems, stream_arguments=stream_arguments, new_id=new_id, id_prefix=self._call_prefix
        )
        self._id, self._created = new_id(self._response_prefix), int(time.time())
        self._started = False
        self._end: End | None = None

    def feed(self, item: Item) -> list[Json]:
        """The chunks to send for one more item. An `End` gives the last ones."""
        chunks = [] if self._started else self._opening()
        self._started = True
        for piece in self._pieces(item):
            chunks += self._chunks(piece)
        return chunks + self._closing(self._end) if self._end else chunks

    def stream(self, source: Iterable[Item]) -> Iterator[Json]:
        for item in _ended(source):
            yield from self.feed(item)

    async def astream(self, source: AsyncIterable[Item]) -> AsyncIterator[Json]:
        async for item in source:
            for chunk in self.feed(item):
                yield chunk
        if not self._end:
            for chunk in self.feed(End()):
                yield chunk

    def whole(self, source: Iterable[Item]) -> Json:
        if self._stream_arguments:
            raise UsageError("stream_arguments=True is for streams, not for a whole response")
        pieces = [piece for item in _ended(source) for piece in self._pieces(item)]
        assert self._end
        return self._whole(pieces, self._end)

    async def awhole(self, source: AsyncIterable[Item]) -> Json:
        return self.whole([item async for item in source])

    def _pieces(self, item: Item) -> list[Piece]:
        if self._end:
            raise UsageError("this response has ended: make an adapter for each response")
        if isinstance(item, End):
            self._end, cut_off = item, item.reason != "stop"
            events = self._matcher.finish(truncated=cut_off) if self._matcher else []
            return self._reply.feed(events) + self._reply.finish(cut_off=cut_off)
        if isinstance(item, Event):
            return self._reply.feed([item])
        if not self._matcher:
            raise UsageError(f"an adapter without a matcher takes events, not {type(item).__name__}")
        return self._reply.feed(self._matcher.feed(item))

    def _opening(self) -> list[Json]:
        return []

    @abstractmethod
    def _chunks(self, piece: Piece) -> list[Json]: ...

    @abstractmethod
    def _closing(self, end: End) -> list[Json]: ...

    @abstractmethod
    def _whole(self, pieces: list[Piece], end: End) -> Json: ...


def _ended(source: Iterable[Item]) -> Iterator[Item]:
    item = None
    for item in [source] if isinstance(source, str) else source:
        yield item
    if not isinstance(item, End):
        yield End()
