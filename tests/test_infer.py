"""`infer` on templates with invented markers."""

import pytest
from chat_templates import JSON, NAME, NL, OBJECT, SHAPES, TOOLS, each, expected_calls, template, written
from streams import calls_of, parse_every_way

import callsieve

IF_THOUGHT = "{% if m.reasoning_content %}"
THOUGHT = "{{ m.reasoning_content }}"


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_is_read_back(shape):
    fmt = callsieve.infer(SHAPES[shape], catalog=False)
    count = 1 if shape == "one call only" else 2
    prompt, output = written(SHAPES[shape], count, "Let me see.")
    result = parse_every_way(fmt, output, tools=TOOLS, prompt=prompt)
    assert (calls_of(result), result.content) == (expected_calls(count), "Let me see.")

    cut = fmt.parse(output[: output.index("margin")], tools=TOOLS, prompt=prompt)
    assert cut.calls == []
    assert fmt.parse('No call, {"a": [1]} <b>here</b>.', tools=TOOLS).content == 'No call, {"a": [1]} <b>here</b>.'


@pytest.mark.parametrize("shape", SHAPES)
def test_a_derived_format_renders_what_it_parses(shape):
    fmt = callsieve.infer(SHAPES[shape], catalog=False)
    calls = [{"name": name, "arguments": arguments} for name, arguments in expected_calls(2)]
    assert calls_of(fmt.parse(fmt.render(calls=calls, tools=TOOLS), tools=TOOLS)) == expected_calls(2)


def test_patterns_are_plain():
    source = template(
        f"<acts>{NL}" + each(f"<act>{NAME}<with>{JSON}</act>{NL}") + "</acts>", thought=f"<mull>{THOUGHT}</mull>"
    )
    assert callsieve.infer(source).patterns == (
        "@^ <mull>@@reasoning@@</mull>",
        "@( <acts>\n@)? <act>@@name@@<with>@@json:object@@ @( </act>\n@)? @( </acts> @)?",
    )


@pytest.mark.parametrize("shape", ["object with other fields", "whole call", "id first"])
def test_ids_are_kept(shape):
    calls = callsieve.infer(SHAPES[shape]).parse(written(SHAPES[shape], 2)[1]).calls
    assert [call.id for call in calls] == ["call00000", "call00001"]


def test_a_name_that_is_written_only_within_the_id():
    fmt = callsieve.infer(template(each(f"<act>{{{{ c.id }}}}<with>{JSON}</act>")))
    (call,) = fmt.parse('<act>functions.ping:4<with>{"n": 1}</act>').calls
    assert (call.name, call.id, call.arguments) == ("ping", "functions.ping:4", {"n": 1})


@pytest.mark.parametrize(
    "parts",
    [
        {"thought": f"{IF_THOUGHT}<mull>{NL}{THOUGHT}{NL}</mull>{{% endif %}}"},
        {"thought": f"<mull>{THOUGHT}</mull>", "prompt": "<mull>"},
        {"thought": f"{IF_THOUGHT}<mull>{THOUGHT}{{% endif %}}</mull>", "prompt": "<mull>"},
        {"thought": f"{IF_THOUGHT}Pondering: {THOUGHT}{NL}Verdict: {{% endif %}}"},
        {"thought": f"{IF_THOUGHT}<mull>{THOUGHT}{{% endif %}}", "text": "{{ '<say>' + m.content if m.content }}"},
        {"thought": f"◁mull▷{THOUGHT}◁/mull▷", "text": "◁say▷{{ m.content }}◁/say▷"},
        {
            "thought": f"<|on|>mull<|:|>{THOUGHT}<|off|>mull<|:|>",
            "text": "<|on|>say<|:|>{{ m.content }}<|off|>say<|:|>",
        },
        {
            "thought": f"{IF_THOUGHT}<mull>{THOUGHT}</mull>{{% endif %}}",
            "text": "{% if m.content %}<say>{{ m.content }}</say>{% endif %}",
        },
    ],
)
@pytest.mark.parametrize("count", [0, 2])
def test_reasoning_and_wrapped_text(parts, count):
    source = template(OBJECT, **parts)
    prompt, output = written(source, count, "It may.", reasoning_content="Clouds, so yes.")
    result = parse_every_way(callsieve.infer(source), output, tools=TOOLS, prompt=prompt)
    assert (result.reasoning, result.content, calls_of(result)) == ("Clouds, so yes.", "It may.", expected_calls(count))


def test_reasoning_that_only_a_call_ends():
    source = template(OBJECT, "{{ '<say>' + m.content if m.content }}", f"{IF_THOUGHT}<mull>{THOUGHT}{{% endif %}}")
    result = callsieve.infer(source).parse(written(source, 2, reasoning_content="Hmm.")[1])
    assert (result.reasoning, calls_of(result)) == ("Hmm.", expected_calls(2))


def test_a_turn_of_several_messages():
    head = "<|turn|>assistant\n"
    calls = each(f"{{{{ {head!r} if m.content or not loop.first }}}}to {NAME}<|body|>{JSON}<|next|>")
    source = template(calls, text="{{ 'to all<|body|>' + m.content + '<|next|>' if m.content }}")
    prompt, output = written(source, 2, "Send it to all.")
    result = parse_every_way(callsieve.infer(source), output, tools=TOOLS, prompt=prompt)
    assert (result.content, calls_of(result)) == ("Send it to all.", expected_calls(2))


def test_reasoning_that_the_prompt_opens_and_history_drops():
    fmt = callsieve.infer(template(OBJECT, text="{{ m.content.split('</mull>')[-1] }}", prompt="<mull>"))
    result = fmt.parse("Hmm.</mull>Yes.", prompt="<|turn|>assistant\n<mull>")
    assert (result.reasoning, result.content) == ("Hmm.", "Yes.")


def test_the_catalog_is_preferred_only_where_it_reads_everything():
    calls = each(f"<tool_call>{NL}{{{{ f | tojson }}}}{NL}</tool_call>")
    assert callsieve.infer(template(calls)) == callsieve.load("hermes")
    assert callsieve.infer(template(calls), catalog=False) != callsieve.load("hermes")
    other = callsieve.infer(template(calls, text="<say>{{ m.content }}</say>", thought=f"<mull>{THOUGHT}</mull>"))
    assert other.parse("<mull>Hmm.</mull><say>Yes.</say>").content == "Yes."


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (template(""), "writes no tool calls"),
        (template("{{ raise_exception('No tools.') }}"), "writes no tool calls.*No tools"),
        ("acme/model", "is plain text"),
        (template(each(f"<act>{NAME}</act>")), "cannot be understood: it leaves out"),
        (template(each(f"<act>{NAME} {{{{ f.arguments | tojson | reverse }}}}")), "cannot be understood"),
        (
            template(each(f"<act>{NAME}{{{{ f.arguments | tojson | replace('3', '4') }}}}")),
            "cannot be understood: no patterns",
        ),
        ("{% for m in messages %}", "not valid Jinja: line 1"),
        ("{{ nothing.at.all }}", "'nothing' is undefined; so it cannot be understood"),
        ("{{ 'a' * 2000000 }}", "writes more than"),
        (template(OBJECT + "{{ '<x>' * 5000 }}"), "characters for a turn"),
    ],
)
def test_errors_name_the_cause(source, cause):
    with pytest.raises(callsieve.FormatError, match=cause):
        callsieve.infer(source)


def test_a_template_must_be_text():
    with pytest.raises(callsieve.UsageError, match="not NoneType"):
        callsieve.infer(None)


def test_of_two_formats_that_fit_the_one_that_owns_the_spelling_wins():
    calls = "[TOOL_CALLS]{{ m.tool_calls | map(attribute='function') | list | tojson }}"
    assert callsieve.infer(template(calls)) == callsieve.load("mistral")
