"""The SGLang plugin.

SGLang passes each chunk through a reasoning detector and then a tool detector. Each runs the whole format: the first
reports the reasoning and hands the output on untouched, and the second reports everything else. Cutting the reasoning
out instead would be wrong wherever only the tools tell a call's text from markup.
"""

from __future__ import annotations

from typing import Any

from sglang.srt.function_call import core_types
from sglang.srt.function_call.base_format_detector import BaseFormatDetector
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.reasoning_parser import BaseReasoningFormatDetector, ReasoningParser, StreamingParseResult

from callsieve import Reasoning, Text
from callsieve.adapters.formats import reasoning_frame
from callsieve.adapters.reply import CallPiece, joined
from callsieve.plugins.shared import Response, find_format, function_tools, parser_names


def register() -> None:
    registries = (FunctionCallParser.ToolCallParserEnum, _ToolDetector), (ReasoningParser.DetectorMap, _ThinkDetector)
    for name, format_name in parser_names().items():
        for registry, base in registries:
            registry[name] = type(base.__name__, (base,), {"format_name": format_name})


class _HandedOn(str):
    """Output whose reasoning the client has been sent already."""


class _ToolDetector(BaseFormatDetector):
    format_name = ""

    def __init__(self, tokenizer: Any = None) -> None:
        super().__init__()
        self._format = find_format(self.format_name, tokenizer)
        self._response: Response | None = None
        self._reasoning_is_sent = self._in_reasoning = False

    @classmethod
    def parses_without_tools(cls) -> bool:
        return True  # there is markup to drop even so

    def has_tool_call(self, text: str) -> bool:
        return True  # "no" would make SGLang return the text unparsed

    def detect_and_parse(self, text: str, tools: Any) -> core_types.StreamingParseResult:
        return self._step(text, tools, last=True)

    def parse_streaming_increment(self, new_text: str, tools: Any) -> core_types.StreamingParseResult:
        return self._step(new_text, tools, last=False)

    def finish(self, tools: Any) -> core_types.StreamingParseResult:
        return self._step("", tools, last=True)

    def _step(self, text: str, tools: Any, *, last: bool) -> core_types.StreamingParseResult:
        self._reasoning_is_sent |= isinstance(text, _HandedOn)
        response = self._response or Response(self._format, function_tools(tools))
        self._response = None if last else response
        result = core_types.StreamingParseResult()
        for piece in response.feed(str(text)) + (response.finish() if last else []):
            is_reasoning = isinstance(piece, Reasoning)
            if is_reasoning and self._reasoning_is_sent:
                continue
            # With no reasoning detector before this one, SGLang's custom is to leave reasoning in the content.
            if is_reasoning != self._in_reasoning:
                opener, closer = reasoning_frame(self._format)
                result.normal_text += opener if is_reasoning else closer
                self._in_reasoning = is_reasoning
            if isinstance(piece, CallPiece):
                call = core_types.ToolCallItem(tool_index=piece.position, name=piece.name, parameters=piece.arguments)
                result.calls.append(call)
            else:
                result.normal_text += piece.text
        return result

    def supports_structural_tag(self) -> bool:
        return False  # this asks for the older kind of tag, which can describe only JSON between two literals

    def structure_info(self) -> None:
        return None

    def parses_required_natively(self) -> bool:
        return True

    def get_structural_tag(
        self,
        tools: Any = None,
        tool_choice: Any = "auto",
        thinking_mode: bool = False,
        parallel_tool_calls: bool = True,
    ) -> Any:
        from xgrammar import StructuralTag

        name = None if isinstance(tool_choice, str) else tool_choice.function.name
        tag = self._format.grammar(
            [tool for tool in function_tools(tools) if name in (None, tool["function"]["name"])],
            choice="required" if name else tool_choice,
            syntax="structural-tag",
            parallel=not name and parallel_tool_calls is not False,
        )
        return StructuralTag.model_validate_json(tag)


class _ThinkDetector(BaseReasoningFormatDetector):
    format_name = ""

    def __init__(
        self,
        stream_reasoning: bool = True,
        force_reasoning: bool = False,
        tokenizer: Any = None,
        tool_call_parser_active: bool = False,
        **options: Any,
    ) -> None:
        fmt = find_format(self.format_name, tokenizer)
        opener, closer = reasoning_frame(fmt)
        super().__init__(
            opener, closer, stream_reasoning=stream_reasoning, reasoning_default="explicit_enable_thinking"
        )
        self._hands_on = tool_call_parser_active
        self._response = Response(fmt, None if tool_call_parser_active else [])
        self._missing_opener = opener if force_reasoning else ""
        self._markup = (opener, *(marker for marker in fmt.markers if not closer.startswith(marker)))
        self._start = self._reasoning = ""

    def detect_and_parse(self, text: str) -> StreamingParseResult:
        return self._step(text, last=True)

    def parse_streaming_increment(self, new_text: str) -> StreamingParseResult:
        return self._step(new_text, last=False)

    def finish(self) -> StreamingParseResult:
        return self._step("", last=True)

    def _step(self, text: str, *, last: bool) -> StreamingParseResult:
        text = self._restore_opener(text, last=last)
        pieces = self._response.feed(text) + (self._response.finish() if last else [])
        content = joined(pieces, Text)
        self._reasoning += joined(pieces, Reasoning)
        if pieces:
            self._in_reasoning = isinstance(pieces[-1], Reasoning)
        reasoning = ""
        if self.stream_reasoning or last or not self._in_reasoning:
            reasoning, self._reasoning = self._reasoning, ""
        return StreamingParseResult(_HandedOn(text) if self._hands_on else content, reasoning)

    def _restore_opener(self, text: str, *, last: bool) -> str:
        """SGLang says that the model reasons, but not who writes the opener: the prompt, unless markup comes first."""
        opener = self._missing_opener
        if not opener:
            return text
        self._start += text
        start = self._start.lstrip()
        if not last and any(marker.startswith(start) for marker in self._markup):
            return ""
        self._missing_opener = ""
        return self._start if start.startswith(self._markup) else opener + self._start
