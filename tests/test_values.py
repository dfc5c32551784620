"""JSON against json.loads, Python literals against repr, and JSON's dialects."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from streams import parse_every_way

import callsieve

JSON = callsieve.compile("# @@json(as=value)@@ @$")
PYTHON = callsieve.compile("# @@python(as=value)@@ @$")
MARKED = callsieve.compile('# @@json(as=value, quote=<|"|>, keys=bare)@@ @$')
seeded = settings(max_examples=200, deadline=None, derandomize=True, database=None)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)
pieces = st.sampled_from([*'{}[],:"\\ \n-+.eE019/bu\0', "true", "nul", '"a"', "\\u12", "NaN", "\f", "٣"])


def refuse(word):
    raise ValueError(word)


@seeded
@given(values, st.booleans(), st.sampled_from([None, 1]))
def test_whatever_json_writes_is_read_back(value, ensure_ascii, indent):
    text = json.dumps(value, ensure_ascii=ensure_ascii, indent=indent)
    for fmt in (JSON, PYTHON, MARKED):
        assert repr(parse_every_way(fmt, "#" + text).values) == repr([value])


@settings(seeded, max_examples=600)
@given(values, st.integers(0, 99), st.integers(0, 2), st.lists(pieces, max_size=3))
def test_damaged_json_is_taken_exactly_when_json_loads_takes_it(value, place, removed, inserted):
    text = json.dumps(value)
    place %= len(text) + 1
    text = text[:place] + "".join(inserted) + text[place + removed :]
    try:
        expected = [json.loads(text, parse_constant=refuse)]
    except ValueError:
        expected = []
    assert repr(parse_every_way(JSON, "#" + text.replace("#", "a")).values) == repr(expected).replace("#", "a")


@seeded
@given(values)
def test_whatever_repr_writes_is_read_back(value):
    assert repr(parse_every_way(PYTHON, f"#{value!r}").values) == repr([value])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[1_000, 0x1f, .5, 5., +2, -1e3,]", [1000, 31, 0.5, 5.0, 2, -1000.0]),
        ("((), (1,), (1, 2))", [[], [1], [1, 2]]),
        ("{1: true, 'b': None,}", {"1": True, "b": None}),
        ("'''a'b''\n'''", "a'b''\n"),
        (r"r'\d\''", r"\d\'"),
        (r"'\x41\101\0!\N{OWL}\U0001f989\d'", "AA\0!🦉🦉\\d"),
        ("''", ""),
    ],
)
def test_python_spellings(text, value):
    assert repr(parse_every_way(PYTHON, "#" + text).values) == repr([value])


@pytest.mark.parametrize(
    "text",
    ["x", "1 + 1", "f()", "(1)", "[1)", "[,]", "[1,,]", "{1, 2}", "007", "1j", "b'a'", "'a\nb'", r"'\xg'", "inf"],
)
def test_other_python_is_not_a_literal(text):
    assert parse_every_way(PYTHON, "#" + text).content == "#" + text


def test_translated_arguments_keep_their_numbers():
    (call,) = parse_every_way(callsieve.compile("<c>@@name@@ @@python@@"), "<c>f{'a':[1.50 ,True],'b':2}").calls
    assert call.arguments_json == '{"a": [1.50, true], "b": 2}'


def test_marked_strings_and_bare_keys():
    text = '#{a key :<|"|>x"\\n<|"<<|"|>,<|"|>b<|"|>:[1.50,"\\n"],c:{}}'
    assert parse_every_way(MARKED, text).values == [{"a key": 'x"\\n<|"<', "b": [1.5, "\n"], "c": {}}]
    for wrong in ("#{a:b}", "#{a}", "#{:1}", '#{a:<|x"|>}', "#{" + "k" * 300 + ":1}"):
        assert parse_every_way(MARKED, wrong).content == wrong
