"""A streamer for `generate` in transformers."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from queue import SimpleQueue
from typing import Any

from callsieve import Event, Format, Matcher
from callsieve.errors import UsageError

__all__ = ["EventStreamer"]

_PROMPT_TOKENS = 64
_UNFINISHED = "\N{REPLACEMENT CHARACTER}"
_MAX_PENDING_TOKENS = 16  # a character has four bytes at most; a longer run of replacement characters is real


class EventStreamer:
    """Yields the events of one sequence. Use its `generate`, or pass it as `streamer=` and iterate over it.

    Once the events have ended, `truncated` says whether the model was stopped before its end token.
    """

    def __init__(self, fmt: Format, tokenizer: Any, *, tools: Any = None, stream_arguments: bool = False) -> None:
        self._format, self._tokenizer = fmt, tokenizer
        self._tools, self._stream_arguments = tools, stream_arguments
        added = getattr(tokenizer, "added_tokens_decoder", {})
        special = {*tokenizer.all_special_ids, *(token_id for token_id, token in added.items() if token.special)}
        # Special tokens that are no part of the format, the end-of-text token among them.
        self._dropped = {
            token_id for token_id in special if not any(self._decode([token_id]) in marker for marker in fmt.markers)
        }
        self._matcher: Matcher | None = None
        self._context: list[int] = []
        self._pending: list[int] = []
        self._queue: SimpleQueue[list[Event] | BaseException | None] = SimpleQueue()
        self._closed = False
        self.truncated = False

    def generate(self, model: Any, **arguments: Any) -> Iterator[Event]:
        """Run `model.generate` in a thread. Its errors are raised here, and it stops when the loop is left."""

        def run() -> None:
            try:
                model.generate(**arguments, streamer=self)
            except BaseException as error:
                self._queue.put(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield from self
        finally:
            self._closed = True
            thread.join()

    def __iter__(self) -> Iterator[Event]:
        while (events := self._queue.get()) is not None:
            if isinstance(events, BaseException):
                raise events
            yield from events
        self._queue.put(None)

    def put(self, value: Any) -> None:
        """Take the prompt's token ids, and after that each step's."""
        if self._closed:
            raise UsageError("this streamer has ended: make one for each call of generate")
        if len(value.shape) > 1 and value.shape[0] > 1:
            raise UsageError("a streamer takes one sequence at a time, not a batch")
        ids = value.reshape(-1).tolist()
        if not self._matcher:
            prompt = self._decode(ids[-_PROMPT_TOKENS:])
            self._matcher = self._format.matcher(
                tools=self._tools, prompt=prompt, stream_arguments=self._stream_arguments
            )
            return
        for token_id in ids:
            self.truncated = token_id not in self._dropped and token_id != self._tokenizer.eos_token_id
            if token_id not in self._dropped:
                self._pending.append(token_id)
                self._queue.put(self._matcher.feed(self._new_text(last=False)))

    def end(self) -> None:
        if self._matcher and not self._closed:
            events = self._matcher.feed(self._new_text(last=True))
            self._queue.put([*events, *self._matcher.finish(truncated=self.truncated)])
        self._closed = True
        self._queue.put(None)

    def _new_text(self, *, last: bool) -> str:
        """A token's text depends on the one before it (a leading space), and may be only part of a character."""
        text = self._decode(self._context + self._pending)
        if text.endswith(_UNFINISHED) and not last and len(self._pending) < _MAX_PENDING_TOKENS:
            return ""
        known = self._decode(self._context)
        self._context, self._pending = self._pending, []
        return text[len(known) :]

    def _decode(self, ids: list[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False))
