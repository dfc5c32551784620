"""Derives the pattern for calls, by comparing a turn that has one with a turn that has two."""

from __future__ import annotations

import ast
import json
import re
from contextlib import suppress
from functools import reduce
from typing import Any

from callsieve.inference.arguments import Arguments, derive_arguments
from callsieve.inference.errors import NotUnderstood
from callsieve.inference.markup import (
    ARGUMENTS,
    COUNTER,
    HEADER,
    ID,
    MARKER,
    NAME,
    SAME_NAME,
    VALUE,
    either,
    optional,
    spell,
    split_end,
    split_loop,
    split_start,
    units,
    visible,
    without_end,
    without_start,
)
from callsieve.inference.probes import ID_PREFIX, NAMES, TEXT, Turn
from callsieve.inference.sketches import ONE_ARGUMENT, Sketcher
from callsieve.syntax.nodes import ROLE_OF_FIELD
from callsieve.syntax.parser import escape, quote

_CALL_OBJECT = VALUE  # its stand-in
_PART = re.compile(f"[{NAME}{SAME_NAME}{ID}{ARGUMENTS}{_CALL_OBJECT}]")
_ROLES = {NAME: "name", ID: "id", ARGUMENTS: "arguments"}
_FLAT_OBJECT = re.compile(r"\{[^{}]*\}")


def derive_calls(sketcher: Sketcher, leading: list[str]) -> str:
    """`leading` is markup that may stand before the calls without being theirs, such as empty reasoning."""
    arguments = derive_arguments(sketcher)
    fields: dict[str, Any] = {}

    def marked(sketch: str) -> str:
        return _FLAT_OBJECT.sub(lambda found: _call_object(found[0], fields), arguments.mark(sketch))

    one = marked(sketcher.of_calls(ONE_ARGUMENT))
    before, core, after = _around_parts(one)
    outer = reduce(without_start, leading, before)
    with_text = sketcher.prober.sample(Turn((ONE_ARGUMENT,), TEXT))
    if (
        with_text
        and NAMES[0] in with_text.output
        and TEXT in (start := _around_parts(marked(sketcher.sketch(with_text.output)))[0])
    ):
        outer = split_end(outer, start.rpartition(TEXT)[2])[2] or outer
    outer = outer[max(outer.rfind(HEADER), 0) :]

    lead, opener, closer, separator, end = "", outer, after, "", ""
    if sketcher.parallel:
        two = marked(sketcher.of_calls(ONE_ARGUMENT, ONE_ARGUMENT))
        _, cores, after = _around_parts(two)
        if not (cores.startswith(core) and cores.endswith(core)):
            raise NotUnderstood("it does not write two calls alike")
        lead, opener, closer, separator, end = split_loop(outer, cores[len(core) : -len(core)], after)
        if not closer.strip() and not separator.strip():
            closer, separator = closer + separator, ""

    holes = {HEADER: f" @( @^ @| {escape(sketcher.header)} @) "}
    is_marked = bool(MARKER.search(lead + opener) or "<" in opener or sketcher.header)
    if fields:
        holes[_CALL_OBJECT] = _object_hole(fields, arguments.hole, is_marked, sketcher.prober.style.string_arguments)
    if arguments.hole or not closer.strip():
        required, spare = _punctuation_first(closer)
    else:  # only markup shows that the last argument has come
        *most, last = units(closer)
        required, spare = ("".join(most), last) if most and MARKER.match(last.lstrip()) else (closer, "")
    rest = core.rpartition(ARGUMENTS)[2] + required
    follower = spell(rest) or either(spell(separator + opener, holes), spell(end, holes), "@$")
    holes[ARGUMENTS] = arguments.pattern(follower)

    body = spell(core + required, holes)
    if sketcher.prober.takes() and not fields:
        bare = (
            re.sub(arguments.empty, ARGUMENTS, sketcher.of_calls({}), count=1)
            if arguments.hole
            else sketcher.of_calls({})
        )
        bare = without_end(
            without_end(bare[len(_around_parts(bare)[0]) :], _around_parts(one)[2][len(closer) :]), spare
        )
        if visible(bare) not in (visible(core + required), visible(core + required).replace(ARGUMENTS, "")):
            shared, full, bare = split_start(core + required, bare)
            body = spell(shared, holes) + either(
                spell(full, holes), spell(bare) or f"@( {spell(spare) or '@$'} @)=peek"
            )
        elif arguments.hole and ARGUMENTS not in bare:
            body = spell(
                core + required,
                {**holes, ARGUMENTS: f" @( {holes[ARGUMENTS]} @| @( {spell(rest + spare) or '@$'} @)=peek @) "},
            )
    if not arguments.hole and not rest.strip():
        body += f" @( {follower} @)=peek"
    if opener.endswith(ID_PREFIX) and core.startswith(f"{NAME}:{COUNTER}"):
        body, opener = _with_named_id(opener, body)
    body += _spare(spare)

    if fields and visible(lead).endswith("[") and visible(opener + core + closer + separator) == f"{_CALL_OBJECT},":
        array = re.sub(r"\{.*\}!?", r"[\g<0>]+", holes[_CALL_OBJECT], count=1)
        required, spare = _punctuation_first(without_start(end, "]"))
        return _opening(lead.rstrip()[:-1], holes) + array + spell(required) + _spare(spare)
    if not lead.strip() or MARKER.search(opener) or HEADER in opener or re.search(r"<\W*\w", opener):
        closing = _spare(separator) + _spare(end)
        return optional(spell(lead, holes)) + _opening(opener, holes) + body + closing
    required, spare = _punctuation_first(end)
    if not separator.strip() and visible(lead).endswith("["):  # the template forgets the commas, and a model will not
        separator = ","
    each = spell(opener, holes) + body + optional(spell(separator, holes))
    return f"{_opening(lead, holes)} @( {each} @)+ {spell(required, holes)}{_spare(spare)}"


def _around_parts(sketch: str) -> tuple[str, str, str]:
    parts = list(_PART.finditer(sketch))
    if not parts:
        raise NotUnderstood("it leaves some calls out")
    return sketch[: parts[0].start()], sketch[parts[0].start() : parts[-1].end()], sketch[parts[-1].end() :]


def _spare(sketch: str) -> str:
    """The pattern for closing markup that may be missing, each marker on its own."""
    parts = units(sketch.partition(HEADER)[0])
    return "".join(optional(spell(part)) for part in (parts if all(map(MARKER.search, parts)) else ["".join(parts)]))


def _punctuation_first(closer: str) -> tuple[str, str]:
    """A closer's punctuation belongs to the call. Its markers may be missing, since they are often stop tokens."""
    marker = MARKER.search(closer)
    if not marker or re.search(r"<[^>]*\Z", closer[: marker.start()]):
        return closer, ""
    return closer[: marker.start()], closer[marker.start() :]


def _opening(sketch: str, holes: dict[str, str]) -> str:
    """The language knows a marker only by its angles or square brackets."""
    pattern = spell(sketch, holes)
    unusual = MARKER.search(sketch) and not re.search(r"[<\[]\W*[^\W\d_]", sketch)
    return f" @( {pattern} @)=marker " if unusual or sketch.partition(HEADER)[2].strip() else pattern


def _with_named_id(opener: str, body: str) -> tuple[str, str]:
    named = spell(f"{NAME}:{COUNTER}")
    return body.replace(named, f" @( {ID_PREFIX}{named} @)=id ", 1), opener.removesuffix(ID_PREFIX)


def _call_object(text: str, fields: dict[str, Any]) -> str:
    """A stand-in for an object that has the name and the arguments as fields, which are noted. Else the text."""
    source = text.replace(ARGUMENTS, f'"{ARGUMENTS}"')
    source = re.sub(rf"(?<=:)\s*{COUNTER}", "0", source)
    for read in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError):
            found = read(source)
            if isinstance(found, dict) and NAME in found.values() and ARGUMENTS in found.values():
                fields.update(found)
                return _CALL_OBJECT
    return text


def _object_hole(fields: dict[str, Any], hole: str, is_marked: bool, as_string: bool) -> str:
    """With no marker before it, the object is closed and has all its parts, so that other JSON stays text."""
    declared = []
    for key, value in fields.items():
        field = key if re.fullmatch(r"\w+", str(key)) else quote(str(key))
        role = _ROLES.get(value, "") if isinstance(value, str) else ""
        role = "id" if value == COUNTER and str(key).lower().endswith("id") else role
        label = f" as {role}" if role and ROLE_OF_FIELD.get(key) != role else ""
        if role == "name":
            declared.append(f"{field}:string{label}")
        elif role == "arguments":
            declared.append(
                f"{field}{'?:object|string|null' if is_marked else ':object' + '|string' * as_string}{label}"
            )
        elif role or not is_marked:
            declared.append(f"{field}?:{'string' if role else 'any'}{label}")
    return f"@@{hole}{{{', '.join(declared)}}}{'' if is_marked else '!'}@@"
