"""What stream_arguments gives before a call is whole."""

import json

import pytest
from streams import check_deltas, feed, tool

import callsieve
from callsieve import ArgumentsDelta, Call, CallAborted, CallStart

LONG = 'a "line" é\n' * 40 + "END"
TAGGED = callsieve.compile("<c> @@json{name:string}@@ </c>")
RAW = callsieve.compile("<f=@@name@@> @( <p=@@key@@>@@value@@</p> @)* </f>")


def sent(fmt, text, **options):
    matcher = fmt.matcher(stream_arguments=True, **options)
    return "".join(event.text for char in text for event in matcher.feed(char) if isinstance(event, ArgumentsDelta))


@pytest.mark.parametrize("name", callsieve.formats())
def test_a_long_string_streams_in_every_format(name):
    fmt, tools = callsieve.load(name), [tool("save", count={"type": "integer"}, body={"type": "string"})]
    text = fmt.render(calls=[{"name": "save", "arguments": {"count": 3, "body": LONG}}], tools=tools)
    assert json.loads(sent(fmt, text[: text.index("END") + 2], tools=tools) + '"}') == {"count": 3, "body": LONG[:-1]}
    events = feed(fmt, text, tools=tools, stream_arguments=True)
    check_deltas(events)
    assert CallAborted not in map(type, events)


def test_arguments_held_in_a_string_stream():
    text = "<c>" + json.dumps({"name": "f", "arguments": json.dumps({"a": "🦉\n" + LONG}, ensure_ascii=False)}) + "</c>"
    assert json.loads(sent(TAGGED, text[: text.index("END")]) + '"}') == {"a": "🦉\n" + LONG[:-3]}
    assert CallAborted not in map(type, feed(TAGGED, text, stream_arguments=True))


@pytest.mark.parametrize(
    ("schema", "start", "out"),
    [
        ({}, "12", ""),
        ({}, "12 ap", '"12 ap'),
        ({}, "Tru", ""),
        ({}, "Trul", '"Trul'),
        ({}, '["a', ""),
        ({"type": "string"}, "12", '"12'),
        ({"type": "array"}, '["a', '["a'),
    ],
)
def test_a_raw_value_streams_once_its_type_is_clear(schema, start, out):
    assert sent(RAW, f"<f=f><p=a>{start}", tools=[tool("f", a=schema)]) == '{"a": ' + out


def test_arguments_that_come_first_wait_for_the_name():
    matcher = TAGGED.matcher(stream_arguments=True)
    assert matcher.feed('<c>{"args": {"name": "x"}, "id": "7", "name": "f') == []
    assert matcher.feed('"') == [CallStart(0, "7", "f"), ArgumentsDelta(0, '{"name": "x"}')]


def test_the_next_call_takes_the_index_of_an_aborted_one():
    events = feed(TAGGED, '<c>{"name": "f"!<c>{"name": "g"}</c><c>{"name": "h"', stream_arguments=True)
    assert [event for event in events if isinstance(event, (CallStart, CallAborted, Call))] == [
        CallStart(0, None, "f"),
        CallAborted(0),
        CallStart(0, None, "g"),
        Call(0, None, "g", {}),
        CallStart(1, None, "h"),
        CallAborted(1),
    ]


def test_bare_json_is_not_announced_before_the_closer_that_it_needs():
    fmt = callsieve.compile("@@json{name:string}@@ </c>")
    assert CallStart not in map(type, feed(fmt, 'Send {"name": "f"} now', stream_arguments=True))
    check_deltas(feed(fmt, '{"name": "f"} </c>', stream_arguments=True))


def test_a_second_path_that_agrees_with_the_first_aborts_nothing():
    fmt = callsieve.compile("<c> @@name@@ @@json:object@@ </a>", "<c> @@name@@ @@json:object@@ </b>")
    events = feed(fmt, '<c>f{"a": 1}</b>', stream_arguments=True)
    check_deltas(events)
    assert CallAborted not in map(type, events)
