"""Puts a template's patterns together: reasoning, calls, and the markup that is left around them."""

from __future__ import annotations

import re
from functools import reduce

from callsieve.errors import PatternError, UsageError
from callsieve.format import Format
from callsieve.inference.calls import derive_calls
from callsieve.inference.errors import NotUnderstood
from callsieve.inference.markup import HEADER, MARKER, either, optional, spell, tidy, units, visible, without_start
from callsieve.inference.probes import END_OF_TEXT, KEYS, TEXT, Turn
from callsieve.inference.proof import Proof
from callsieve.inference.reasoning import Reasoning
from callsieve.inference.sketches import ONE_ARGUMENT, Sketcher
from callsieve.syntax.parser import escape

_SHOWN_LENGTH = 200


def derive(sketcher: Sketcher, reasoning: Reasoning | None, proof: Proof) -> Format:
    prober = sketcher.prober
    leading = [reasoning.opener, *reasoning.closers] if reasoning else []
    if (text := prober.sample(Turn(text=TEXT))) and TEXT in text.output:
        before, _, after = sketcher.sketch(text.output).partition(TEXT)
        leading += [reduce(without_start, leading, before), after]
    patterns = [derive_calls(sketcher, leading), *_for_string_arguments(sketcher, leading)]
    if reasoning:
        start = {HEADER: f"@( @^ @| {escape(sketcher.header)} @) "}
        opener = (
            spell(reasoning.opener, start) if HEADER in reasoning.opener else f"@^ {spell(reasoning.opener).lstrip()}"
        )
        patterns.insert(0, f"{opener}@@reasoning@@{either(*map(spell, reasoning.closers))}")
    patterns += _leftovers(
        _compiled(patterns), proof, sketcher.header, [markup.strip() for markup in leading[1:2]] * bool(reasoning)
    )
    last_markers = [escape(part.strip()) for part in units(prober.end_of_turn.replace(END_OF_TEXT, ""))]
    if last_markers and MARKER.search(last_markers[0]):
        patterns.append(last_markers[0] + "".join(map(optional, last_markers[1:3])) + " @$")
    fmt = _compiled(patterns)
    if sample := proof.fault(fmt):
        raise NotUnderstood(f"no patterns were found that read back {sample.output[:_SHOWN_LENGTH]!r}")
    return fmt


def _for_string_arguments(sketcher: Sketcher, leading: list[str]) -> list[str]:
    """A template that prints the arguments as they come shows Python's spelling of a dict, but means JSON."""
    prober, style = sketcher.prober, sketcher.prober.style
    as_dict = prober.sample(Turn((ONE_ARGUMENT,)))
    prober.style = style._replace(string_arguments=True)
    try:
        as_string = prober.sample(Turn((ONE_ARGUMENT,)))
        if as_dict and as_string and f"{{'{KEYS[0]}'" in as_dict.output and f'{{"{KEYS[0]}"' in as_string.output:
            return [derive_calls(sketcher, leading)]
        return []
    finally:
        prober.style = style


def _leftovers(fmt: Format, proof: Proof, header: str, stray: list[str]) -> list[str]:
    """Patterns that drop what `fmt` leaves in the content besides the text."""
    patterns = {}
    for sample in proof.plain:
        results = (fmt.parse(sample.output, tools=sample.turn.tools, prompt=prompt) for prompt in sample.prompts)
        result = next((result for result in results if len(result.calls) == len(sample.turn.calls)), None)
        if result is None:
            continue
        for side, leftover in enumerate(result.content.split(TEXT)):
            for piece in filter(None, map(str.strip, leftover.split(header) if header else [leftover])):
                if header:
                    patterns[visible(piece)] = f"@( {escape(header)} @)? {escape(piece)}"
                elif piece in stray:
                    patterns[visible(piece)] = f"@^ {escape(piece)}"
                elif all(MARKER.search(part) for part in units(piece)):
                    patterns.update((visible(part), escape(part.strip())) for part in units(piece))
                elif MARKER.search(piece):
                    patterns[visible(piece)] = escape(piece)
                else:  # plain words are markup only in their place
                    patterns[visible(piece)] = f"{escape(piece)} @$" if side else f"@^ {escape(piece)}"
    ordered = sorted(patterns.values(), key=len, reverse=True)
    return ordered if header else [" @| ".join(ordered)] * bool(ordered)


def _compiled(patterns: list[str]) -> Format:
    try:
        return Format(tuple(dict.fromkeys(map(tidy, patterns))))
    except (PatternError, UsageError) as error:
        raise NotUnderstood(f"its markup makes no valid pattern ({re.split(chr(10), str(error))[0]})") from None
