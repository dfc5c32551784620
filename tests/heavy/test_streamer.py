"""The streamer, with a real tokenizer and a real `generate`."""

import re
from pathlib import Path

import pytest

import callsieve
from callsieve import Call, Incomplete, Reasoning, Text
from callsieve.plugins.transformers import EventStreamer

pytestmark = pytest.mark.heavy

HERMES = callsieve.load("hermes")


@pytest.fixture(scope="module")
def tokenizer(model_folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(model_folder)


@pytest.fixture(scope="module")
def model(model_folder):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(model_folder, dtype="float32")


def replay(tokenizer, output, prompt="Hi"):
    streamer = EventStreamer(HERMES, tokenizer)
    streamer.put(tokenizer(prompt, return_tensors="pt").input_ids)
    for token in tokenizer(output, return_tensors="pt").input_ids[0]:
        streamer.put(token[None])
    streamer.end()
    return list(streamer), streamer.truncated


def test_characters_that_span_tokens_and_the_end_token(tokenizer):
    text = "Crab \N{CRAB} , 𠮷野家 \N{REPLACEMENT CHARACTER} n't"
    events, truncated = replay(tokenizer, text + tokenizer.eos_token)
    assert ("".join(event.text for event in events), truncated) == (text, False)
    assert len(events) > 5


def test_the_prompt_opens_reasoning_and_markers_survive(tokenizer):
    events, truncated = replay(
        tokenizer, 'Hm</think><tool_call>{"name":"a","arguments":{}}</tool_call><tool_call>{', "<think>"
    )
    assert (list(dict.fromkeys(map(type, events))), truncated) == ([Reasoning, Call, Incomplete], True)


def test_an_error_in_generate_reaches_the_loop(tokenizer, model):
    batch = tokenizer(["One", "Two"], return_tensors="pt")
    with pytest.raises(callsieve.Error, match="one sequence"):
        list(EventStreamer(HERMES, tokenizer).generate(model, **batch, max_new_tokens=1))


def test_leaving_the_loop_stops_the_model(tokenizer, model):
    steps = []
    inputs = tokenizer("One, two, three,", return_tensors="pt")
    with model.register_forward_hook(lambda *_: steps.append(1)):
        events = EventStreamer(HERMES, tokenizer).generate(model, **inputs, min_new_tokens=100, max_new_tokens=100)
        assert isinstance(next(events), Text)
        events.close()
    assert len(steps) < 10


def test_the_recipe(model_folder):
    page = (Path(__file__).parents[2] / "docs" / "servers.md").read_text(encoding="utf-8")
    (recipe,) = re.findall(r"```python notest\n(.*?)```", page, re.DOTALL)
    names = {}
    exec(recipe.replace('"ibm-granite/granite-4.0-350m"', repr(str(model_folder))), names)
    assert [(call.name, call.arguments) for call in names["calls"]] == [("get_weather", {"city": "Oslo"})]
