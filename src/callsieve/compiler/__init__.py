"""Syntax trees to a program: a graph of states, specialised into steps, then given look-up tables."""

from __future__ import annotations

from callsieve.compiler.graph import build_graph
from callsieve.compiler.paths import Context, Specialiser
from callsieve.compiler.tables import add_tables, first_characters, opener_words, prune
from callsieve.engine.charset import CharSet
from callsieve.engine.openers import Openers
from callsieve.engine.program import Program
from callsieve.syntax.nodes import Hole, Pattern, walk


def compile_program(patterns: tuple[Pattern, ...]) -> Program:
    starts = [build_graph(pattern, index) for index, pattern in enumerate(patterns)]
    with_holes = [
        start
        for start, pattern in zip(starts, patterns, strict=True)
        if any(isinstance(node, Hole) for node in walk(pattern.root))
    ]
    specialiser = Specialiser(patterns)
    entries = [
        specialiser.entry(starts, Context()),
        specialiser.entry(starts, Context(at_start=True)),
        specialiser.entry(starts, Context(needs_marker=True)),
        specialiser.entry(with_holes, Context(at_start=True)),
    ]
    steps = prune(specialiser.steps, entries)
    add_tables(steps)
    anywhere, at_start, _, in_prompt = entries
    gates = [CharSet(first_characters(at_start)), CharSet(first_characters(in_prompt))]
    return Program(steps, entries, Openers(opener_words(anywhere)), gates)
