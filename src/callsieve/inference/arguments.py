"""Derives the pattern for a call's arguments: one object, or a run of keys and values."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

from callsieve.inference.errors import NotUnderstood
from callsieve.inference.markup import (
    ARGUMENTS,
    COUNTER,
    KEY,
    VALUE,
    either,
    spell,
    split_end,
    split_loop,
    split_start,
    visible,
)
from callsieve.inference.probes import KEYS, VALUES
from callsieve.inference.sketches import TWO_ARGUMENTS, Sketcher
from callsieve.syntax.parser import quote

_NUMBER = 73519
_TYPED = (_NUMBER, 73519.25, False, None, [_NUMBER, VALUES[1]], {"zqfield": VALUES[1]})
_AWKWARD = "zq\"&<'\nqz"

_QUOTE = r"[^\s,:{}]{0,24}?"
_OBJECT = re.compile(
    rf"(?P<string>\"(?=\{{\\\"))?\{{\s*(?P<key>{_QUOTE}){KEY}(?P=key)\s*:\s*(?P<quote>{_QUOTE}){VALUES[0]}(?P=quote)"
    rf"(?:\s*,\s*(?P=key){KEY}(?P=key)\s*:\s*(?P=quote){VALUES[1]}(?P=quote))?\s*\}}(?(string)\")"
)


class Arguments(NamedTuple):
    mark: Callable[[str], str]  # puts ARGUMENTS in their place, in the sketch of calls that have one argument each
    pattern: Callable[[str], str]  # for that stand-in, given the markup after it
    empty: str  # a regular expression for how no arguments are written, once the rest of the call is left out
    hole: str = ""  # the kind and options of the hole, if they are one object


def derive_arguments(sketcher: Sketcher) -> Arguments:
    sketch = sketcher.of_calls(TWO_ARGUMENTS)
    found = _OBJECT.search(sketch)
    if not found or not found["quote"]:
        return _pairs(sketcher, sketch)
    if found["string"] or found["key"] == found["quote"] == '"':
        hole = "json"
    elif found["quote"] == "'" and found["key"]:
        hole = "python"
    else:
        options = [f"quote={_option(found['quote'])}"] * (found["quote"] != '"') + ["keys=bare"] * (not found["key"])
        hole = f"json({', '.join(options)})"
    pattern = f"@@{hole}:{'object|string' if found['string'] else 'object'}@@"
    return Arguments(lambda text: _OBJECT.sub(ARGUMENTS, text), lambda _: pattern, r'"\{\s*\}"|\{\s*\}', hole)


def _option(value: str) -> str:
    return quote(value) if re.search(r'^"|[\s,()@]', value) else value


def _pairs(sketcher: Sketcher, sketch: str) -> Arguments:
    pair = re.compile(f"{KEY}.*?(?:{'|'.join(VALUES)})", re.DOTALL)
    pieces = pair.split(sketch)
    if len(pieces) != 3:
        raise NotUnderstood("its arguments are neither one object nor keys that are followed by their values")
    head, opener, closer, separator, tail = split_loop(*pieces)

    def item_of(value: Any) -> str:
        text = split_start(sketcher.of_calls({KEYS[0]: value}), head)[1]
        if not tail.strip():
            return text
        return text[: text.rindex(tail.strip())] if tail.strip() in text else split_end(text, tail)[0]

    string = item_of(VALUES[0])
    typed = [_with_stand_in(item_of(value), value) for value in _TYPED if sketcher.prober.takes(value)]
    awkward = item_of(_AWKWARD)
    spacing = r"\s*" if closer[-1:].isspace() else ""
    core = re.compile(rf"{_loosely(opener)}\s*{KEY}.*?{VALUES[0]}\s*{_loosely(closer)}{spacing}", re.DOTALL)

    def pattern(after: str) -> str:
        item = _item(string.replace(VALUES[0], VALUE), typed, awkward, separator, after)
        return f" @( {item}{f' @( {spell(separator)} @)?' if separator.strip() else separator} @)* "

    return Arguments(lambda text: core.sub(ARGUMENTS, text), pattern, "")


def _loosely(text: str) -> str:
    return r"\s*".join(map(re.escape, visible(text)))


class _Typed(NamedTuple):
    sketch: str  # empty if the value is not spelled as JSON or Python would
    pythonic: bool


def _with_stand_in(item: str, value: Any) -> _Typed:
    for spelling in (json.dumps(value), repr(value)):
        if places := list(re.finditer(_loosely(spelling), item)):
            return _Typed(item[: places[-1].start()] + VALUE + item[places[-1].end() :], spelling != json.dumps(value))
    return _Typed("", False)


def _item(string: str, typed: list[_Typed], awkward: str, separator: str, after: str) -> str:
    """The pattern for one key and its value, from how a string, each other type and an awkward string are written."""
    others = list({visible(item.sketch): item.sketch for item in typed if item.sketch}.values())
    before, _, closer = string.partition(VALUE)
    # A closer as weak as a quote or a line break ends a value only where the next key or the call's end follows.
    goes_on = spell(separator + before.rstrip("\"'").replace(KEY, COUNTER)).strip()
    weak = len(visible(closer)) <= 1
    ahead = f" @( {goes_on} @| {after.strip() or '@$'} @)=peek" if weak else ""

    unquoted = re.sub(f"([\"']){VALUE}\\1", VALUE, string)
    if unquoted != string and any(visible(other) == visible(unquoted) for other in others):
        is_python = any(item.pythonic for item in typed) or f"'{VALUE}" in string or f"{KEY}=" in visible(string)
        hole = "@@python@@" if is_python else "@@json@@"
        if _AWKWARD in awkward:  # it escapes nothing
            mark = string[string.index(VALUE) - 1]
            rest = spell(closer[1:]).strip()
            ends = f"@( {rest} {either(goes_on, after.strip() or '@$')} @)=peek"
            hole = f" @( {hole} {ends} @| {mark}@@value:string@@{mark} {ends} @) "
        return spell(unquoted, {VALUE: hole})

    options = ["escapes=cdata"] if "<![CDATA[" in awkward and "<![CDATA[" not in string else []
    options = options or (["escapes=xml"] if "&amp;" in awkward else [])
    others = [other for other in others if visible(other) != visible(string)]
    if not all(item.sketch for item in typed[-2:]):  # arrays and objects are nested elements
        prefix = before.partition(KEY)[0].strip().removesuffix("<")
        return _raw(string, [f"prefix={_option(prefix)}"] * bool(prefix), ":xml") + ahead
    if not others:
        return _raw(string, options, "") + ahead
    return _by_type(string, others, options) + ahead


def _by_type(string: str, others: list[str], options: list[str]) -> str:
    """The markup tells a string from the other types."""
    shared = reduce(lambda start, other: split_start(start, other)[0], others, string.partition(VALUE)[0])
    end = reduce(lambda end, other: split_end(end, other)[2], others, string.partition(VALUE)[2])
    string, *others = (split_end(split_start(item, shared)[1], end)[0] for item in (string, *others))
    return (
        spell(shared)
        + either(_raw(string, options, ":string"), *(_raw(o, options, ":json") for o in others))
        + spell(end)
    )


def _raw(sketch: str, options: list[str], reading: str) -> str:
    before, _, after = sketch.partition(VALUE)
    edges = before[len(before.rstrip()) :], after[: len(after) - len(after.lstrip())]
    if any(edge not in ("", "\n") for edge in edges):
        options, edges = [*options, "trim=true"], ("", "")
    else:
        before, after = before.rstrip(), after.lstrip()
    first, last = (r" @\n@? " if edge else "" for edge in edges)
    hole = f"@@value{f'({chr(44).join(options)})' if options else ''}{reading}@@"
    if not after.strip() and "\n" in sketch.partition(VALUE)[2]:
        last, after = r" \n ", ""
    return spell(before) + first + hole + last + spell(after)
