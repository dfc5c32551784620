"""Numbers within bounds, digit by digit."""

from __future__ import annotations

from fractions import Fraction
from math import ceil, floor
from typing import Any

from callsieve.forcing.terms import EMPTY, NOTHING, Chars, Rule, Term, Text, alt, optional, repeat, seq

_MOST_DIGITS = 40
_SCALE = 10**9  # bounds are moved inward to this many decimal places
_DIGIT = Chars("0123456789")
_DIGITS = repeat(_DIGIT, 0, _MOST_DIGITS)
_NATURAL = alt(Text("0"), seq(Chars("123456789"), _DIGITS))
_EXPONENT = seq(Chars("eE"), optional(Chars("+-")), repeat(_DIGIT, 1, 3))
_UNSIGNED = seq(_NATURAL, optional(seq(Text("."), _DIGIT, _DIGITS)), optional(_EXPONENT))

INTEGER = Rule("integer", seq(optional(Text("-")), _NATURAL), lexical=True)
NUMBER = Rule("number", seq(optional(Text("-")), _UNSIGNED), lexical=True)


def bounded(schema: dict[str, Any]) -> dict[str, Any] | None:
    """With inclusive bounds only; None if no number lies between them."""
    scale = 1 if schema["type"] == "integer" else _SCALE
    result = {"type": schema["type"]}
    for name, exclusive, sign in (("minimum", "exclusiveMinimum", 1), ("maximum", "exclusiveMaximum", -1)):
        steps = [ceil(sign * _exact(schema[name]) * scale)] if name in schema else []
        steps += [floor(sign * _exact(schema[exclusive]) * scale) + 1] if exclusive in schema else []
        if steps:
            bound = Fraction(sign * max(steps), scale)
            result[name] = int(bound) if bound.denominator == 1 else float(bound)
    return None if result.get("minimum", -1e19) > result.get("maximum", 1e19) else result


def _exact(number: float) -> Fraction:
    return Fraction(str(number))


def number(schema: dict[str, Any]) -> Term:
    whole = schema["type"] == "integer"
    low, high = (_exact(schema[name]) if name in schema else None for name in ("minimum", "maximum"))
    if low is None and high is None:
        return INTEGER if whole else NUMBER
    positive = _unsigned(max(low or 0, Fraction(0)), high, whole)
    negative = _unsigned(max(-(high or 0), Fraction(whole)), None if low is None else -low, whole)
    return Rule("range", alt(positive, NOTHING if low == 0 else seq(Text("-"), negative)), lexical=True)


def _unsigned(low: Fraction | int, high: Fraction | None, whole: bool) -> Term:
    if high is not None and high < low:
        return NOTHING
    if whole:
        return _naturals(int(low), None if high is None else int(high))
    if not low and high is None:
        return _UNSIGNED
    options = [seq(_naturals(int(low) + 1, None if high is None else int(high) - 1), _point(0, 1))]
    for part in dict.fromkeys([int(low), int(low if high is None else high)]):
        options.append(seq(Text(str(part)), _point(low - part, 1 if high is None else high - part)))
    return alt(*options)


def _point(low: Fraction | int, high: Fraction | int) -> Term:
    return alt(seq(Text("."), _decimals(low, high)), EMPTY if low <= 0 else NOTHING)


def _decimals(low: Fraction | int, high: Fraction | int) -> Term:
    """One or more digits that, after a point, lie between the bounds."""
    if high == 0:
        return repeat(Text("0"), 1, _MOST_DIGITS)
    free, options = "", []
    for digit in range(10):
        inner_low, inner_high = low * 10 - digit, high * 10 - digit
        if inner_low <= 0 and inner_high >= 1:
            free += str(digit)
        elif inner_low < 1 and inner_high >= 0:
            more = _decimals(inner_low, inner_high)
            options.append(seq(Text(str(digit)), optional(more) if inner_low <= 0 else more))
    return alt(seq(Chars(free), _DIGITS) if free else NOTHING, *options)


def _naturals(low: int, high: int | None) -> Term:
    if high is not None and high < low:
        return NOTHING
    width = len(str(low if high is None else high))
    options = [
        _same_width(
            str(max(low, 10 ** (size - 1) * (size > 1))), str(min(10**size - 1, 10**size if high is None else high))
        )
        for size in range(len(str(low)), width + 1)
    ]
    return alt(*options, seq(Chars("123456789"), repeat(_DIGIT, width, _MOST_DIGITS)) if high is None else NOTHING)


def _same_width(low: str, high: str) -> Term:
    if low == high:
        return Text(low)
    if low[0] == high[0]:
        return seq(Text(low[0]), _same_width(low[1:], high[1:]))
    rest = len(low) - 1
    first, last = int(low[0]) + (low[1:] != "0" * rest), int(high[0]) - (high[1:] != "9" * rest)
    return alt(
        seq(Text(low[0]), _same_width(low[1:], "9" * rest)) if first > int(low[0]) else NOTHING,
        seq(Chars(map(str, range(first, last + 1))), repeat(_DIGIT, rest, rest)) if first <= last else NOTHING,
        seq(Text(high[0]), _same_width("0" * rest, high[1:])) if last < int(high[0]) else NOTHING,
    )
