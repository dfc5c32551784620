"""The official client, the proxy, llama-server and a real model."""

import json
import re
from pathlib import Path

import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from proxy_harness import running_proxy

pytestmark = pytest.mark.heavy

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"name": "get_weather", "description": "Get the weather in a city", "parameters": SCHEMA}
TOOLS = [{"type": "function", "function": WEATHER}]


@pytest.fixture(scope="module")
def client(llama_server):
    """The proxy is told nothing but the URL."""
    with running_proxy(llama_server) as client:
        yield client


def choose(client, messages, stream=False, **fields):
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    fields = {"model": "any", "tools": TOOLS, "temperature": 0, "max_tokens": 60, **fields}
    answer = client.chat.completions.create(messages=messages, stream=stream, **fields)
    if not stream:
        return answer.choices[0]
    state = ChatCompletionStreamState()
    for chunk in answer:
        state.handle_chunk(chunk)
    return state.current_completion_snapshot.choices[0]


@pytest.mark.parametrize("stream", [False, True])
def test_a_two_turn_tool_loop(client, stream):
    messages = [{"role": "user", "content": "What is the weather in Oslo?"}]
    first = choose(client, messages, stream)
    (call,) = first.message.tool_calls
    assert (first.finish_reason, first.message.content) == ("tool_calls", None)
    assert (call.function.name, json.loads(call.function.arguments)) == ("get_weather", {"city": "Oslo"})

    messages += [first.message, {"role": "tool", "tool_call_id": call.id, "content": '{"celsius": 17}'}]
    second = choose(client, messages, stream)
    assert (second.finish_reason, second.message.tool_calls) == ("stop", None)
    assert "17" in second.message.content


def test_a_grammar_makes_the_model_call_when_it_would_not(client):
    assert choose(client, "Hello!", max_tokens=16).message.tool_calls is None
    assert choose(client, "Hello!", tool_choice="required").finish_reason == "tool_calls"


def test_a_grammar_stops_the_model_after_one_call(client):
    choice = choose(client, "What is the weather in Oslo, Lima and Rome?", parallel_tool_calls=False, max_tokens=36)
    assert (choice.finish_reason, len(choice.message.tool_calls)) == ("tool_calls", 1)


def test_no_call_when_none_is_wanted(client):
    message = choose(client, "What is the weather in Oslo?", tool_choice="none", max_tokens=8).message
    assert message.tool_calls is None
    assert message.content[0].isalpha()


def test_a_call_that_is_cut_off_is_withheld(client):
    choice = choose(client, "What is the weather in Oslo?", max_tokens=8)
    assert (choice.finish_reason, choice.message.content, choice.message.tool_calls) == ("length", "", None)


def test_response_format_is_enforced(client):
    wanted = {"type": "json_schema", "json_schema": {"name": "place", "schema": SCHEMA}}
    assert "city" in json.loads(choose(client, "Name a city.", tools=[], response_format=wanted).message.content)


def test_the_prompt_is_the_one_that_transformers_renders(model_folder):
    from transformers import AutoTokenizer

    from callsieve.proxy.prompt import Template
    from callsieve.proxy.request import read_request

    def messages(arguments):
        call = {"id": "a", "type": "function", "function": {"name": "get_weather", "arguments": arguments}}
        return [
            {"role": "user", "content": "Weather in <Tromsø>?"},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "a", "content": "cold"},
        ]

    tokenizer = AutoTokenizer.from_pretrained(model_folder)
    arguments = {"city": "<Tromsø>"}
    request = read_request(json.dumps({"messages": messages(json.dumps(arguments)), "tools": TOOLS}).encode())
    expected = tokenizer.apply_chat_template(messages(arguments), TOOLS, add_generation_prompt=True, tokenize=False)
    assert Template(tokenizer.chat_template, "", "").render(request) == expected


def test_the_recipe(client):
    page = (Path(__file__).parents[2] / "docs" / "proxy.md").read_text(encoding="utf-8")
    (recipe,) = re.findall(r"```python notest\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(recipe.replace("http://127.0.0.1:8100/v1", str(client.base_url)), names)
    assert names["answer"].choices[0].message.tool_calls[0].function.name == "get_weather"
