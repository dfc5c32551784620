"""Anthropic messages."""

from __future__ import annotations

import json
from itertools import groupby

from callsieve import Reasoning, Text
from callsieve.adapters.base import Adapter, End, Json
from callsieve.adapters.reply import CallPiece, Piece

_STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}


class Anthropic(Adapter):
    """Writes a `message`, or its stream of events, from `message_start` to `message_stop`."""

    _response_prefix = "msg_"
    _call_prefix = "toolu_"
    _block_index = -1
    _open_block: object = None

    def _opening(self) -> list[Json]:
        return [{"type": "message_start", "message": self._message([], None)}]

    def _chunks(self, piece: Piece) -> list[Json]:
        chunks = []
        if _block_key(piece) != self._open_block:
            chunks = self._close_block()
            self._block_index += 1
            self._open_block = _block_key(piece)
            chunks.append(self._block_event("start", content_block=_block(piece, "")))
        return [*chunks, self._block_event("delta", delta=_delta(piece))]

    def _closing(self, end: End) -> list[Json]:
        last = {"type": "message_delta", "delta": self._stop(end), "usage": _usage(end)}
        return [*self._close_block(), last, {"type": "message_stop"}]

    def _whole(self, pieces: list[Piece], end: End) -> Json:
        runs = [list(run) for _, run in groupby(pieces, _block_key)]
        return self._message([_block(run[0], "".join(map(_body, run))) for run in runs], end)

    def _message(self, content: list[Json], end: End | None) -> Json:
        head = {"id": self._id, "type": "message", "role": "assistant", "model": self._model}
        return {**head, "content": content, **self._stop(end), "usage": _usage(end or End())}

    def _stop(self, end: End | None) -> Json:
        reason = _STOP_REASONS[self._reply.finish_reason(end.reason)] if end else None
        return {"stop_reason": reason, "stop_sequence": None}

    def _close_block(self) -> list[Json]:
        return [] if self._open_block is None else [self._block_event("stop")]

    def _block_event(self, kind: str, **fields: Json) -> Json:
        return {"type": f"content_block_{kind}", "index": self._block_index, **fields}


def _block_key(piece: Piece) -> object:
    return piece.position if isinstance(piece, CallPiece) else type(piece)


def _body(piece: Piece) -> str:
    return piece.arguments if isinstance(piece, CallPiece) else piece.text


def _block(piece: Piece, body: str) -> Json:
    if isinstance(piece, Text):
        return {"type": "text", "text": body}
    if isinstance(piece, Reasoning):
        return {"type": "thinking", "thinking": body, "signature": ""}
    return {"type": "tool_use", "id": piece.id, "name": piece.name, "input": json.loads(body or "{}")}


def _delta(piece: Piece) -> Json:
    if isinstance(piece, Text):
        return {"type": "text_delta", "text": piece.text}
    if isinstance(piece, Reasoning):
        return {"type": "thinking_delta", "thinking": piece.text}
    return {"type": "input_json_delta", "partial_json": piece.arguments}


def _usage(end: End) -> Json:
    return {"input_tokens": end.prompt_tokens or 0, "output_tokens": end.completion_tokens or 0}
