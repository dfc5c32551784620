"""The plugins, driven through the parser layers of vLLM and SGLang as their servers drive them."""

import importlib
import json
from importlib.metadata import entry_points

import pytest

import callsieve

pytestmark = pytest.mark.heavy

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in ("weather", "time")]
WEATHER = '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>'
TIME = WEATHER.replace("weather", "time")
HALF = WEATHER[:45]
CALLS = [("weather", {"city": "Oslo"}), ("time", {"city": "Oslo"})]
NAMED = {"type": "function", "function": {"name": "time"}}
HERMES = "callsieve:hermes"


@pytest.fixture(scope="module")
def tokenizer(model_folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(model_folder)


@pytest.fixture(scope="module", autouse=True)
def plugins():
    if entry_points(group="console_scripts", name="callsieve"):
        importlib.import_module("vllm.plugins").load_general_plugins()
        importlib.import_module("sglang.srt.plugins").load_plugins()
    else:  # a checkout on PYTHONPATH has no entry points
        for server in ("vllm", "sglang"):
            importlib.import_module(f"callsieve.plugins.{server}").register()


def vllm_parser(tokenizer, name=HERMES, reasoning=None, prompt="Hi", **fields):
    from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
    from vllm.parser import ParserManager

    request = ChatCompletionRequest(messages=[{"role": "user", "content": "Hi"}], **fields)
    parser_class = ParserManager.get_parser(
        tool_parser_name=name, reasoning_parser_name=reasoning, enable_auto_tools=True, tokenizer=tokenizer
    )
    parser = parser_class(tokenizer, request.tools, chat_template_kwargs={}, model_config=None)
    parser.set_prompt_token_ids(tokenizer.encode(prompt))
    return parser, parser.adjust_request(request)


def through_vllm(tokenizer, chunks, stream, name=HERMES, opened=False, tools=TOOLS, **fields):
    prompt = "Hi<think>\n" if opened else "Hi"
    parser, request = vllm_parser(tokenizer, name, prompt=prompt, tools=tools, **fields)
    assert request.skip_special_tokens is False
    if not stream:
        reasoning, content, calls = parser.parse("".join(chunks), request, True, [0] * len(chunks))
        return reasoning or "", content or "", [(call.name, json.loads(call.arguments)) for call in calls or []]
    prompt_ids = tokenizer.encode(prompt)
    steps = [
        parser.parse_delta(chunk, [0], request, prompt_ids, finished=place == len(chunks))
        for place, chunk in enumerate(chunks, 1)
    ]
    deltas = list(filter(None, steps))
    calls = [call for delta in deltas for call in delta.tool_calls]
    assert [call.index for call in calls] == list(range(len(calls)))
    return (
        "".join(delta.reasoning or "" for delta in deltas),
        "".join(delta.content or "" for delta in deltas),
        [(call.function.name, json.loads(call.function.arguments)) for call in calls],
    )


def sglang_parser(tokenizer, name=HERMES, tools=TOOLS):
    from sglang.srt.entrypoints.openai.protocol import Tool
    from sglang.srt.function_call.function_call_parser import FunctionCallParser

    return FunctionCallParser([Tool(**tool) for tool in tools or []], name, tokenizer=tokenizer)


def through_sglang(tokenizer, chunks, stream, name=HERMES, opened=False, tools=TOOLS):
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    thinker = ReasoningParser(name, stream, opened, tokenizer=tokenizer, tool_call_parser_active=True)
    parser = sglang_parser(tokenizer, name, tools)
    if stream:
        reasoning, segments = "", []
        for place, chunk in enumerate(chunks, 1):
            thought, text = thinker.parse_stream_chunk(chunk)
            if place == len(chunks):
                more_thought, more_text = thinker.parse_stream_end()
                thought, text = thought + more_thought, text + more_text if more_text else text
            reasoning += thought
            segments += parser.parse_stream_segments(text, finished=place == len(chunks))
        content, calls = "".join(text for text, _ in segments), [call for _, calls in segments for call in calls]
    else:
        reasoning, text = thinker.parse_non_stream("".join(chunks))
        content, calls = parser.parse_non_stream(text)
    assert [call.tool_index for call in calls] == list(range(len(calls)))
    return reasoning, content, [(call.name, json.loads(call.parameters)) for call in calls]


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture(params=[through_vllm, through_sglang], ids=["vllm", "sglang"])
def seen(request, tokenizer, stream):
    """The reasoning, content and calls that the server would send for an output."""
    return lambda text, **options: request.param(tokenizer, list(text), stream, **options)


def test_reasoning_text_and_calls(seen):
    assert seen(f"<think>Not {TIME} yet.</think>Sure.{WEATHER}\n{TIME}") == (f"Not {TIME} yet.", "Sure.", CALLS)


def test_reasoning_that_the_prompt_opened(seen):
    assert seen(f"Hmm.</think>Yes{WEATHER}", opened=True) == ("Hmm.", "Yes", CALLS[:1])
    assert seen("</think>Yes", opened=True) == ("", "Yes", [])


def test_sglang_lets_a_reasoning_model_start_with_markup(tokenizer, stream):
    assert through_sglang(tokenizer, "<think>Hmm.</think>Yes", stream, opened=True) == ("Hmm.", "Yes", [])
    assert through_sglang(tokenizer, WEATHER, stream, opened=True) == ("", "", CALLS[:1])


def test_held_text_is_flushed(seen):
    assert seen("a <tool") == ("", "a <tool", [])
    assert seen(HALF) == ("", HALF, [])
    assert seen(WEATHER.removesuffix("</tool_call>")) == ("", "", CALLS[:1])


def test_no_calls_without_tools(seen):
    assert seen(f"<think>Hm</think>{WEATHER}", tools=None) == ("Hm", WEATHER, [])


def test_every_catalog_format(seen):
    for name in callsieve.formats():
        fmt = callsieve.load(name)
        text = fmt.render(calls=[{"name": "weather", "arguments": {"city": "Oslo"}}], tools=TOOLS)
        assert seen(text, name=f"callsieve:{name}") == ("", "", CALLS[:1]), name


def test_the_format_comes_from_a_file_or_the_chat_template(seen, tmp_path, monkeypatch):
    assert seen(WEATHER, name="callsieve") == ("", "", CALLS[:1])
    path = tmp_path / "mine.toml"
    path.write_text("version = 1\npatterns = ['<do> @@name@@ @@json:object@@ </do>']\n")
    monkeypatch.setenv("CALLSIEVE_FORMAT", str(path))
    assert seen('<do>weather {"city": "Oslo"}</do>', name="callsieve") == ("", "", CALLS[:1])


def test_vllm_withholds_a_call_that_was_cut_off(tokenizer, stream):
    assert through_vllm(tokenizer, ["Hi", HALF], stream, max_completion_tokens=2) == ("", "Hi", [])


def test_vllm_refuses_wrong_flags_at_start_up(tokenizer, monkeypatch):
    with pytest.raises(callsieve.Error, match="must be the same"):
        vllm_parser(tokenizer, "hermes", reasoning=HERMES)
    monkeypatch.setenv("CALLSIEVE_FORMAT", "no-such-format")
    with pytest.raises(TypeError, match="no-such-format"):
        vllm_parser(tokenizer, "callsieve")


def test_vllm_keeps_its_own_parsers(tokenizer):
    assert type(vllm_parser(tokenizer, "hermes")[0]).__module__.startswith("vllm.")


def test_vllm_holds_a_grammar_back_until_reasoning_ends(tokenizer):
    parser, _ = vllm_parser(tokenizer, reasoning=HERMES)
    assert parser.is_reasoning_end(tokenizer.encode("Hi"))
    assert not parser.is_reasoning_end(tokenizer.encode("Hi<think>\n"))
    ids = tokenizer.encode("</think>Hi<think>\nHmm")
    assert not parser.reasoning_parser.is_reasoning_end_streaming(ids, ids[-1:])
    ids += tokenizer.encode("</think>")
    assert parser.reasoning_parser.is_reasoning_end_streaming(ids, ids[-1:])


def test_vllm_does_not_take_an_enforced_answer_for_reasoning(tokenizer, stream):
    assert through_vllm(tokenizer, ["{}"], stream, opened=True, response_format={"type": "json_object"})[1] == "{}"


def test_sglang_with_one_detector_loses_nothing(tokenizer):
    from sglang.srt.parser.reasoning_parser import ReasoningParser

    assert sglang_parser(tokenizer).parse_non_stream("<think>Hm</think>Hi")[0] == "<think>Hm</think>Hi"
    assert ReasoningParser(HERMES).parse_non_stream("<think>Hm</think>Hi") == ("Hm", "Hi")


@pytest.mark.parametrize("server", ["vllm", "sglang"])
def test_a_named_tool_is_forced_in_the_models_own_format(tokenizer, server):
    import xgrammar
    from sglang.srt.entrypoints.openai.protocol import ToolChoice
    from xgrammar.testing import _is_grammar_accept_string as accepts

    if server == "vllm":
        tag = vllm_parser(tokenizer, tools=TOOLS, tool_choice=NAMED)[1].structured_outputs.structural_tag
    else:
        tag = sglang_parser(tokenizer).get_structure_constraint(ToolChoice(**NAMED))[1].model_dump_json(by_alias=True)
    grammar = xgrammar.Grammar.from_structural_tag(tag)
    assert [accepts(grammar, text) for text in (TIME, WEATHER, TIME + TIME, "No.")] == [True, False, False, False]
