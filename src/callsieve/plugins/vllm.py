"""The vLLM plugin.

vLLM runs a reasoning parser and then a tool parser, and shows the prompt only to the first and the tools only to the
second. A format needs both at once, so where a flag names callsieve, one `Parser` takes the place of the pair.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from vllm.entrypoints.generate.base.protocol import DeltaFunctionCall, DeltaMessage, DeltaToolCall, FunctionCall
from vllm.parser import ParserManager
from vllm.parser.abstract_parser import DelegatingParser
from vllm.reasoning import ReasoningParser, ReasoningParserManager
from vllm.sampling_params import StructuredOutputsParams
from vllm.tool_parsers import ToolParser, ToolParserManager

from callsieve import Error, Reasoning, Text
from callsieve.adapters.formats import opens_reasoning, reasoning_frame
from callsieve.adapters.reply import CallPiece, Piece, joined
from callsieve.errors import UsageError
from callsieve.plugins.shared import Response, find_format, function_tools, parser_names

_TAIL_TOKENS = 64
_vllm_get_parser = ParserManager.get_parser


def register() -> None:
    for name, format_name in parser_names().items():
        for manager, base in (ToolParserManager, _ToolParser), (ReasoningParserManager, _ReasoningGate):
            manager.register_module(name=name, module=type(base.__name__, (base,), {"format_name": format_name}))
    ParserManager.get_parser = staticmethod(_get_parser)


def _get_parser(*args: Any, **kwargs: Any) -> Any:
    pair = _vllm_get_parser(*args, **kwargs)
    if pair is None or kwargs.get("is_harmony"):
        return pair
    tools, reasoning = pair.tool_parser_cls, pair.reasoning_parser_cls
    ours = [part for part in (tools, reasoning) if part and issubclass(part, _ToolParser | _ReasoningGate)]
    if not ours:
        return pair
    if tools not in (None, ours[0]) or len({part.format_name for part in ours}) > 1:
        raise UsageError("--tool-call-parser must be the same as --reasoning-parser when that names callsieve")
    fields = {"tool_parser_cls": tools, "reasoning_parser_cls": reasoning, "format_name": ours[0].format_name}
    return type(_Parser.__name__, (_Parser,), fields)


def _tail(tokenizer: Any, ids: Sequence[int]) -> str:
    return str(tokenizer.decode(list(ids[-_TAIL_TOKENS:]), skip_special_tokens=False))


class _ToolParser(ToolParser):
    """Stands for the flag, and makes a format that cannot be loaded fail at start-up."""

    format_name = ""
    supports_required_and_named = False

    def __init__(self, tokenizer: Any, tools: Any = None) -> None:
        super().__init__(tokenizer, tools)
        find_format(self.format_name, tokenizer)


class _ReasoningGate(ReasoningParser):
    """Tells vLLM's engine when to apply a grammar: after the reasoning that the prompt opened, or else at once."""

    format_name = ""

    def __init__(self, tokenizer: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(tokenizer, *args, **kwargs)
        self._format = find_format(self.format_name, tokenizer)
        self._opener, self._closer = reasoning_frame(self._format)

    @property
    def reasoning_start_str(self) -> str | None:
        return self._opener or None

    @property
    def reasoning_end_str(self) -> str | None:
        return self._closer or None

    def is_reasoning_end(self, input_ids: Sequence[int]) -> bool:
        return not opens_reasoning(self._format, _tail(self.model_tokenizer, input_ids))

    def is_reasoning_end_streaming(self, input_ids: Sequence[int], delta_ids: Iterable[int]) -> bool:
        new = len(list(delta_ids))
        ids = list(input_ids[-_TAIL_TOKENS - new :])
        before, after = (
            self.model_tokenizer.decode(part, skip_special_tokens=False) for part in (ids[: len(ids) - new], ids)
        )
        return bool(after.count(self._closer) > before.count(self._closer))


class _Parser(DelegatingParser):
    format_name = ""
    always_adjust_request = True

    def __init__(self, tokenizer: Any, *args: Any, model_config: Any = None, **kwargs: Any) -> None:
        super().__init__(tokenizer, *args, model_config=model_config, **kwargs)
        self._format = find_format(self.format_name, tokenizer)
        self._context_length = getattr(model_config, "max_model_len", None)
        self._prompt, self._prompt_length, self._output_length = "", 0, 0
        self._response: Response | None = None

    def set_prompt_token_ids(self, prompt_token_ids: Sequence[int]) -> None:
        self._prompt, self._prompt_length = _tail(self.model_tokenizer, prompt_token_ids), len(prompt_token_ids)

    def adjust_request(self, request: Any) -> Any:
        request.skip_special_tokens = False
        if hasattr(request, "spaces_between_special_tokens"):
            request.spaces_between_special_tokens = False
        if tag := self._forcing_tag(request):
            request.structured_outputs = StructuredOutputsParams(structural_tag=tag)
            setattr(request, "response_format" if hasattr(request, "response_format") else "text", None)
        return request

    def parse(
        self, model_output: str, request: Any, enable_auto_tools: bool = False, model_output_token_ids: Any = ()
    ) -> tuple[str | None, str | None, list[FunctionCall] | None]:
        response = self._new_response(request)
        cut_off = self._is_cut_off(request, len(model_output_token_ids))
        pieces = response.feed(model_output) + response.finish(cut_off=cut_off)
        calls = [FunctionCall(id=call.id, name=call.name, arguments=call.arguments) for call in _calls(pieces)]
        return joined(pieces, Reasoning) or None, joined(pieces, Text) or None, calls or None

    def parse_delta(
        self,
        delta_text: str,
        delta_token_ids: list[int],
        request: Any,
        prompt_token_ids: list[int] | None = None,
        *,
        finished: bool,
    ) -> DeltaMessage | None:
        if not self._response:
            if prompt_token_ids:
                self.set_prompt_token_ids(prompt_token_ids)
            self._response = self._new_response(request)
        self._output_length += len(delta_token_ids)
        pieces = self._response.feed(delta_text)
        if finished:
            pieces += self._response.finish(cut_off=self._is_cut_off(request, self._output_length))
        fields = {
            "content": joined(pieces, Text),
            "reasoning": request.include_reasoning and joined(pieces, Reasoning),
            "tool_calls": [_delta_call(call) for call in _calls(pieces)],
        }
        present = {name: value for name, value in fields.items() if value}
        return DeltaMessage(**present) if present else None

    def _tools(self, request: Any) -> list[dict[str, Any]]:
        return function_tools(request.tools) if self.tool_parser and request.tool_choice != "none" else []

    def _new_response(self, request: Any) -> Response:
        # A JSON answer that is enforced from the first token is no reasoning, even if the prompt opened some.
        constraint = request.extract_structured_outputs()
        only_answer = constraint and not constraint.structural_tag and not self._is_gated(request)
        return Response(self._format, self._tools(request), "" if only_answer else self._prompt)

    def _is_gated(self, request: Any) -> bool:
        return bool(self.reasoning_parser and request.include_reasoning)

    def _is_cut_off(self, request: Any, length: int) -> bool:
        """vLLM does not give parsers the finish reason."""
        limits = [vars(request).get(name) for name in ("max_completion_tokens", "max_output_tokens", "max_tokens")]
        limit = next(filter(None, limits), None)
        fills_context = self._context_length and self._prompt_length + length >= self._context_length
        return bool((limit and length >= limit) or fills_context)

    def _forcing_tag(self, request: Any) -> str | None:
        tools, choice = self._tools(request), request.tool_choice
        name = getattr(getattr(choice, "function", choice), "name", None)
        if not tools or not (name or choice == "required"):
            return None
        try:
            return self._format.grammar(
                [tool for tool in tools if name in (None, tool.get("function", tool)["name"])],
                choice="required",
                syntax="structural-tag",
                parallel=not name and request.parallel_tool_calls is not False,
                prompt="" if self._is_gated(request) else self._prompt,
            )
        except Error as error:
            raise UsageError(f"tool_choice cannot be enforced: {error}") from error


def _calls(pieces: list[Piece]) -> list[CallPiece]:
    return [piece for piece in pieces if isinstance(piece, CallPiece)]


def _delta_call(call: CallPiece) -> DeltaToolCall:
    function = DeltaFunctionCall(name=call.name, arguments=call.arguments)
    return DeltaToolCall(index=call.position, id=call.id, type="function", function=function)
