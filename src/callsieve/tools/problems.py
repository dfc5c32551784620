"""Checks a call against its tool's schema. Imported only when a call's problems are read."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from fractions import Fraction
from functools import lru_cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from callsieve.engine.offered import Problem
from callsieve.errors import ToolError
from callsieve.tools.schema import MAX_DEPTH, MAX_NODES, TOO_BIG

MOST_PROBLEMS = 100
_LONGEST_MESSAGE = 200
_MOST_NAMES = 20
_FREE_STEPS = 5000


def unknown_tool(name: str, offered: tuple[str, ...]) -> Problem:
    name = name[:128]
    listed = offered if len(offered) <= _MOST_NAMES else get_close_matches(name, offered, 5, 0)
    advice = f"choose from {', '.join(listed)}" if offered else "no tools are offered"
    return Problem("unknown_tool", f"there is no tool named {name!r}; {advice}", ())


def check_schema(name: str, schema: dict[str, Any]) -> None:
    if TOO_BIG in schema:
        raise ToolError(f"tool {name!r}: its schema is over {MAX_DEPTH} levels deep, or has over {MAX_NODES} parts")
    try:
        fault = _schema_fault(json.dumps(schema, default=str))
    except (RecursionError, ValueError, TypeError):
        fault = "is not JSON, or is nested too deeply"
    if fault:
        raise ToolError(f"tool {name!r}: its schema {fault}")


@lru_cache(maxsize=256)  # this takes milliseconds, and clients send the same tools with each request
def _schema_fault(schema: str) -> str:
    # With no format checker, since many patterns are written for another dialect than Python's.
    error = best_match(Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(json.loads(schema)))
    return f"is not valid at {'/'.join(map(str, error.absolute_path))}: {_short(error.message)}" if error else ""


def find_problems(name: str, schema: dict[str, Any], arguments: Any) -> list[Problem]:
    check_schema(name, schema)
    try:
        most_steps = _FREE_STEPS + 4 * len(json.dumps(arguments))
        validator = _validator_class(most_steps)(schema, registry=Registry())  # an empty registry cannot fetch
        found = (problem for error in validator.iter_errors(arguments) for problem in _problems(error))
        return list(dict.fromkeys(islice(found, MOST_PROBLEMS)))
    except (RecursionError, ArithmeticError, ValueError):
        return [Problem("unchecked", "the arguments are too deeply nested, or too large, to check", ())]


def _validator_class(most_steps: int) -> Any:
    """A validator that passes what it cannot know: a reference to elsewhere or in a cycle, a foreign pattern."""
    entered: set[tuple[int, int]] = set()
    steps = 0

    def tolerant(keyword: str) -> Any:
        check = Draft202012Validator.VALIDATORS[keyword]

        def run(validator: Any, value: Any, instance: Any, schema: Any) -> list[ValidationError]:
            nonlocal steps
            visit = (id(value), id(instance))
            if visit in entered:
                return []
            steps += 1
            if steps > most_steps:  # references that fan out take exponential time
                raise RecursionError
            entered.add(visit)
            try:
                return list(islice(check(validator, value, instance, schema) or (), MOST_PROBLEMS))
            except (Unresolvable, re.error, AttributeError):  # the last, where a reference leads to no schema
                return []
            finally:
                entered.discard(visit)

        return run

    keywords = ("$ref", "$dynamicRef", "pattern", "patternProperties", "additionalProperties")
    checks = {keyword: tolerant(keyword) for keyword in keywords} | {"multipleOf": _multiple_of, "uniqueItems": _unique}
    return validators.extend(Draft202012Validator, checks)  # type: ignore[no-untyped-call]


def _multiple_of(validator: Any, step: float, instance: Any, _schema: Any) -> Iterator[ValidationError]:
    """In decimal, as the numbers were written: in binary, 0.3 is no multiple of 0.1."""
    if validator.is_type(instance, "number") and Fraction(str(instance)) % Fraction(str(step)):
        yield ValidationError(f"{instance} is not a multiple of {step}")


def _unique(validator: Any, wanted: bool, instance: Any, _schema: Any) -> Iterator[ValidationError]:
    """By hashing: the library compares every pair of objects."""
    if wanted and validator.is_type(instance, "array") and len(set(map(_hashable, instance))) < len(instance):
        yield ValidationError("its items are not all different")


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)  # 1.0 is 1, and true is not


def _problems(error: ValidationError) -> Iterator[Problem]:
    path, keyword = tuple(error.absolute_path), str(error.validator or "not")
    instance: Any = error.instance
    wanted: Any = error.validator_value
    if keyword in ("anyOf", "oneOf") and error.context:
        # If only one option has the value's type, what is wrong with that one says more.
        wrong_type = {sub.relative_schema_path[0] for sub in error.context if sub.validator == "type" and not sub.path}
        rest = [
            sub for sub in error.context if sub.relative_schema_path and sub.relative_schema_path[0] not in wrong_type
        ]
        if len({sub.relative_schema_path[0] for sub in rest}) == 1:
            for sub in rest:
                yield from _problems(sub)
            return
    if keyword == "required":
        message = "missing " + ", ".join(repr(key) for key in wanted if key not in instance)
    elif keyword == "type":
        expected = " or ".join([wanted] if isinstance(wanted, str) else wanted)
        message = f"expected {expected}, got {_short(json.dumps(instance, ensure_ascii=False), 60)}"
    else:
        message = _short(error.message)
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).removeprefix(".")
    yield Problem(keyword, f"{_short(place)}: {message}" if place else message, path)


def _short(text: str, most: int = _LONGEST_MESSAGE) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"
