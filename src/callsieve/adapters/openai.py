"""OpenAI chat completions."""

from __future__ import annotations

from callsieve import Reasoning, Text
from callsieve.adapters.base import Adapter, End, Json
from callsieve.adapters.reply import CallPiece, Piece, joined


def delta(piece: Piece) -> Json:
    if isinstance(piece, Text):
        return {"content": piece.text}
    if isinstance(piece, Reasoning):
        return {"reasoning_content": piece.text}
    call = _tool_call(piece) if piece.first else {"function": {"arguments": piece.arguments}}
    return {"tool_calls": [{"index": piece.position, **call}]}


def message(pieces: list[Piece]) -> Json:
    calls = [_tool_call(piece) for piece in pieces if isinstance(piece, CallPiece)]
    result: Json = {"role": "assistant", "content": joined(pieces, Text) or (None if calls else "")}
    if reasoning := joined(pieces, Reasoning):
        result["reasoning_content"] = reasoning
    if calls:
        result["tool_calls"] = calls
    return result


def _tool_call(call: CallPiece) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


class OpenAI(Adapter):
    """Writes a `chat.completion`, or a stream of `chat.completion.chunk`s."""

    _response_prefix = "chatcmpl-"

    def _opening(self) -> list[Json]:
        return [self._response("chat.completion.chunk", {"delta": {"role": "assistant"}})]

    def _chunks(self, piece: Piece) -> list[Json]:
        return [self._response("chat.completion.chunk", {"delta": delta(piece)})]

    def _closing(self, end: End) -> list[Json]:
        return [self._response("chat.completion.chunk", {"delta": {}}, end)]

    def _whole(self, pieces: list[Piece], end: End) -> Json:
        return self._response("chat.completion", {"message": message(pieces)}, end)

    def _response(self, kind: str, body: Json, end: End | None = None) -> Json:
        choice = {"index": 0, **body, "finish_reason": self._reply.finish_reason(end.reason) if end else None}
        response = {"id": self._id, "object": kind, "created": self._created, "model": self._model, "choices": [choice]}
        if end and (end.prompt_tokens, end.completion_tokens) != (None, None):
            prompt, completion = end.prompt_tokens or 0, end.completion_tokens or 0
            usage = {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}
            return {**response, "usage": usage}
        return response
