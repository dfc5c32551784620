"""Ollama chat responses."""

from __future__ import annotations

import json
import time

from callsieve import Reasoning, Text
from callsieve.adapters.base import Adapter, End, Json
from callsieve.adapters.reply import CallPiece, Piece, joined
from callsieve.errors import UsageError


class Ollama(Adapter):
    """Writes a response of `/api/chat`, or a stream of them of which the last is `done`."""

    def _opening(self) -> list[Json]:
        if self._stream_arguments:
            raise UsageError("Ollama's protocol has only whole calls: leave stream_arguments off")
        return []

    def _chunks(self, piece: Piece) -> list[Json]:
        return [self._response([piece])]

    def _closing(self, end: End) -> list[Json]:
        return [self._whole([], end)]

    def _whole(self, pieces: list[Piece], end: End) -> Json:
        counts = {"prompt_eval_count": end.prompt_tokens, "eval_count": end.completion_tokens}
        known = {field: count for field, count in counts.items() if count is not None}
        return {**self._response(pieces), "done": True, "done_reason": end.reason, **known}

    def _response(self, pieces: list[Piece]) -> Json:
        message: Json = {"role": "assistant", "content": joined(pieces, Text)}
        if thinking := joined(pieces, Reasoning):
            message["thinking"] = thinking
        if calls := [_tool_call(piece) for piece in pieces if isinstance(piece, CallPiece)]:
            message["tool_calls"] = calls
        created_at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self._created))
        return {"model": self._model, "created_at": created_at, "message": message, "done": False}


def _tool_call(call: CallPiece) -> Json:
    function = {"index": call.position, "name": call.name, "arguments": json.loads(call.arguments)}
    return {"id": call.id, "function": function}
