"""Tool definitions, the typing of raw values, and problems."""

import json
import socket

import pytest
from streams import parse_every_way, tool

import callsieve

RAW = callsieve.compile("<f=@@name@@> @( <p=@@key@@>@@value@@</p> @)* </f>")
XML = callsieve.compile("<f=@@name@@> @( <@@key@@>@@value:xml@@</@@=key@@> @)* </f>")
JSON = callsieve.compile("<c>@@json{name:string}@@")
ZIP = {"type": "object", "properties": {"a": {"type": "string"}}}
ITEM = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def with_schema(schema, **definitions):
    return [{"name": "f", "parameters": {"properties": {"a": schema}, "$defs": definitions}}]


def call_with(arguments, tools):
    return JSON.parse("<c>" + json.dumps({"name": "f", "arguments": arguments}), tools=tools).calls[0]


@pytest.mark.parametrize(
    "definition",
    [
        {"type": "function", "function": {"name": "f", "parameters": ZIP}},
        {"type": "function", "name": "f", "parameters": ZIP, "strict": True},
        {"name": "f", "input_schema": ZIP},
        {"name": "f", "inputSchema": ZIP},
    ],
)
def test_each_api_defines_tools(definition):
    tools = [{"type": "web_search"}, definition]
    assert RAW.parse("<f=f><p=a>1</p></f>", tools=tools).calls[0].arguments == {"a": "1"}


def test_the_ollama_clients_own_class_is_a_definition():
    from ollama import Tool

    tools = [Tool(function={"name": "f", "parameters": ZIP})]
    assert RAW.parse("<f=f><p=a>1</p></f>", tools=tools).calls[0].arguments == {"a": "1"}


@pytest.mark.parametrize(
    ("tools", "words"),
    [
        ({"name": "f"}, "must be a list"),
        (["f"], "tool 1 must be an object"),
        ([tool("f"), {"type": "function", "function": {}}], "tool 2 has no name"),
        ([{"name": "f", "parameters": "{}"}], "tool 'f': parameters must be"),
        ([{"name": "f", "parameters": {"properties": ["a"]}}], "tool 'f': properties must be"),
        ([tool("f"), tool("f", a={})], "tool 'f' is defined twice"),
    ],
)
def test_a_bad_outline_is_refused_at_once(tools, words):
    with pytest.raises(callsieve.ToolError, match=words):
        JSON.matcher(tools=tools)


def test_a_bad_schema_raises_only_when_problems_are_read():
    endless = {}
    endless["items"] = endless
    for schema, words in (({"type": "strnig"}, "not valid at properties/a/type"), (endless, "levels deep")):
        (call,) = RAW.parse("<f=f><p=a>1</p></f>", tools=with_schema(schema)).calls
        with pytest.raises(callsieve.ToolError, match=f"tool 'f'.*{words}"):
            _ = call.problems


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({}, "42", 42),
        ({}, "007", "007"),
        ({}, '"quoted"', '"quoted"'),
        ({}, "[1] and more", "[1] and more"),
        ({}, "['a']", "['a']"),
        ({"type": "string"}, " 42\n", " 42\n"),
        ({"type": "integer"}, " 42\n", 42),
        ({"type": "integer"}, "4.5", "4.5"),
        ({"type": "integer"}, "true", "true"),
        ({"type": "int"}, "4", 4),
        ({"type": "boolean"}, "True", True),
        ({"type": ["string", "null"]}, "None", None),
        ({"type": "integer", "nullable": True}, "null", None),
        ({"type": "array"}, "['a', None]", ["a", None]),
        ({"enum": ["1", "2"]}, "1", "1"),
        ({"const": 1}, "1", 1),
        ({"anyOf": [{"type": "string"}, {"type": "object"}]}, "1", "1"),
        ({"allOf": [{"$ref": "#/$defs/Text"}]}, "1", "1"),
        ({"$ref": "#/$defs/Loop"}, "1", 1),
        ({"$ref": "#/$defs/Missing"}, "1", 1),
    ],
)
def test_schemas_type_raw_values(schema, text, value):
    tools = with_schema(schema, Text={"type": "string"}, Loop={"$ref": "#/$defs/Loop"})
    assert repr(parse_every_way(RAW, f"<f=f><p=a>{text}</p></f>", tools=tools).calls[0].arguments) == repr({"a": value})


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({}, "<item>1</item>\n<item><a>x</a><b>2</b></item>", [1, {"a": "x", "b": 2}]),
        ({}, "<a>1</a><b>2</b>", {"a": 1, "b": 2}),
        ({}, "some <b>bold</b> text", "some <b>bold</b> text"),
        ({"type": "string"}, "<b>1</b>", "<b>1</b>"),
        ({"type": "array", "items": "string"}, "<x>1</x>", ["1"]),
        ({"type": "object"}, "<item>1</item>", {"item": 1}),
        ({"type": "array"}, "", []),
    ],
)
def test_schemas_shape_nested_xml(schema, text, value):
    assert parse_every_way(XML, f"<f=f><a>{text}</a></f>", tools=with_schema(schema)).calls[0].arguments == {"a": value}


@pytest.mark.parametrize(
    ("schema", "value", "problems"),
    [
        ({"type": "array", "items": {"$ref": "#/$defs/Item"}}, [{"n": 1}, "x"], [("type", ("a", 1))]),
        ({"$ref": "#/$defs/Item"}, {}, [("required", ("a",))]),
        ({"anyOf": [ITEM, {"type": "null"}]}, {"n": "1"}, [("type", ("a", "n"))]),
        ({"type": "array", "items": "number", "required": None}, [1, "2"], [("type", ("a", 1))]),
        ({"items": [{"type": "string"}]}, [1, 2], [("type", ("a", 0))]),
        ({"properties": {"n": {"required": True}}}, {}, [("required", ("a",))]),
        ({"enum": ["x"]}, "y", [("enum", ("a",))]),
        ({"$ref": "#/$defs/Loop"}, 1, []),
        ({"pattern": r"\p{L}"}, "x", []),
        ({"$ref": "#/$defs/Item/type"}, 1, []),
        ({"uniqueItems": True}, [1, True, "1", {"a": [1]}, {"a": [2]}], []),
        ({"uniqueItems": True}, [{"a": 1, "b": 2}, {"b": 2, "a": 1.0}], [("uniqueItems", ("a",))]),
        ({"multipleOf": 0.1}, 0.3, []),
        ({"multipleOf": 0.1}, 0.35, [("multipleOf", ("a",))]),
        ({"description": 5, "examples": "x", "$id": "#/properties/a", "items": [], "anyOf": []}, 1, []),
        ({"type": "List[int], optional"}, 1, [("type", ("a",))]),
    ],
)
def test_problems_have_kinds_and_paths(schema, value, problems):
    call = call_with({"a": value}, with_schema(schema, Item=ITEM, Loop={"$ref": "#/$defs/Loop"}))
    assert [(problem.kind, problem.path) for problem in call.problems] == problems


def test_problems_are_those_of_what_the_model_wrote():
    call = call_with({"a": 1}, with_schema({"type": "string"}))
    call.arguments["a"] = "mended"
    assert [problem.kind for problem in call.problems] == ["type"]


def test_references_that_fan_out_end():
    levels = {f"L{level}": {"anyOf": [{"$ref": f"#/$defs/L{level + 1}"}] * 2} for level in range(40)}
    tools = with_schema({"$ref": "#/$defs/L0"}, **levels, L40={"type": "null"})
    assert [problem.kind for problem in RAW.parse("<f=f><p=a>1</p></f>", tools=tools).calls[0].problems] == [
        "unchecked"
    ]


def test_a_reference_is_never_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        schema = {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/schema", "type": "string"}
        assert [problem.kind for problem in call_with({"a": 1}, with_schema(schema)).problems] == ["type"]
        with pytest.raises(BlockingIOError):
            server.accept()


def test_the_retry_message_says_what_to_correct():
    tools = with_schema({"type": "array", "items": ITEM})
    assert call_with({"a": []}, tools).retry_message() == ""
    assert call_with({"a": ["x", {}]}, tools).retry_message().splitlines() == [
        "The call to f was not run:",
        '- a[0]: expected object, got "x"',
        "- a[1]: missing 'n'",
        "Correct the call and try again.",
    ]
    assert "choose from g" in call_with({}, [tool("g")]).retry_message()
