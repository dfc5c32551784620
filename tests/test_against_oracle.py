"""The engine against the oracle, and against itself, on generated patterns, outputs and splits."""

import json
import os
import random

import generate
import oracle
from hypothesis import given, note, settings
from hypothesis import strategies as st
from streams import calls_of, parse_every_way, tool

import callsieve

FORMATS = int(os.environ.get("CALLSIEVE_FUZZ_FORMATS", 400))
OUTPUTS_PER_FORMAT = 8
generators = st.integers().map(random.Random)
many = settings(max_examples=FORMATS, deadline=None, derandomize=True, database=None)


def cases(rng, make_pattern):
    patterns = [make_pattern(rng) for _ in range(rng.choice([1, 1, 2, 3]))]
    try:
        fmt = callsieve.compile(*patterns)
    except callsieve.PatternError:
        return
    for _ in range(OUTPUTS_PER_FORMAT):
        text, names = generate.output(rng, patterns), rng.choice([None, None, ["f", "fg", "g"], ["h"], []])
        yield fmt, text, names, rng.random() < 0.2


def parse(rng, fmt, text, names, truncated, prompt=""):
    tools = None if names is None else [tool(name) for name in names]
    return parse_every_way(fmt, text, [generate.split(rng, text)], tools=tools, truncated=truncated, prompt=prompt)


@many
@given(generators)
def test_the_engine_agrees_with_the_oracle(rng):
    for fmt, text, names, truncated in cases(rng, generate.pattern):
        note(repr((fmt, text, names, truncated)))
        result = parse(rng, fmt, text, names, truncated)
        expected = oracle.parse(fmt.patterns, text, names, truncated)
        got = {field: getattr(result, field) for field in expected} | {"calls": calls_of(result)}
        assert json.dumps(got) == json.dumps(expected)


@many
@given(generators)
def test_chunking_is_invisible_for_any_pattern_and_prompt(rng):
    for fmt, text, names, truncated in cases(rng, generate.wild_pattern):
        cut = rng.choice([0, 0, rng.randint(0, 6)])
        note(repr((fmt, text[:cut], text[cut:], names, truncated)))
        result = parse(rng, fmt, text[cut:], names, truncated, prompt=text[:cut])
        assert all(json.loads(call.arguments_json) == call.arguments for call in result.calls)
