"""Writes a grammar in GBNF, as llama.cpp and xgrammar both read it."""

from __future__ import annotations

import json

from callsieve.forcing.automata import automaton
from callsieve.forcing.notation import Names, character_class
from callsieve.forcing.terms import Alt, Chars, Except, Json, Repeat, Rule, Seq, Term, Text

_NEVER = r"[^\u0000-\U0010FFFF]"


def write_gbnf(start: Term, *, for_xgrammar: bool = False) -> str:
    return _Writer(for_xgrammar).write(start)


class _Writer:
    def __init__(self, for_xgrammar: bool) -> None:
        self._for_xgrammar = for_xgrammar
        self._names: Names[Rule | Except] = Names("-")

    def write(self, start: Term) -> str:
        lines = [f"root ::= {self._expression(start)}"]
        for name, term in self._names.pending():
            if isinstance(term, Rule):
                lines.append(f"{name} ::= {self._expression(term.body)}")
            elif self._for_xgrammar and term.excluded:  # it goes through its whole vocabulary for each state
                excluded = ", ".join(self._expression(Text(text)) for text in term.excluded)
                lines.append(f"{name} ::= TagDispatch(loop_after_dispatch=false, excludes=({excluded}))")
            else:
                lines += _states(name, term)
        return "\n".join(lines) + "\n"

    def _expression(self, term: Term) -> str:
        if isinstance(term, Text):
            return '"' + "".join(map(_escaped, term.text)) + '"'
        if isinstance(term, Chars):
            return _class(term)
        if isinstance(term, Seq):
            return " ".join(map(self._expression, term.items)) or '""'
        if isinstance(term, Alt):
            return f"({' | '.join(map(self._expression, term.options))})" if term.options else _NEVER
        if isinstance(term, Repeat):
            body = self._expression(term.body)
            return f"({body}){term.suffix}" if isinstance(term.body, (Seq, Repeat, Json)) else body + term.suffix
        if isinstance(term, Json):
            return self._expression(term.spelled())
        assert isinstance(term, (Rule, Except))
        return self._names.of(term, term.name if isinstance(term, Rule) else "text")


def _escaped(char: str) -> str:
    if char in '"\\\n':
        return json.dumps(char)[1:-1]
    return f"\\u{ord(char):04X}" if char < " " or char == "\x7f" else char


def _class(term: Chars) -> str:
    return character_class(term) if term.chars else r"[^\x00]"


def _states(name: str, term: Except) -> list[str]:
    """A rule for each state. Each ends by naming the next, which keeps an engine's stack flat."""
    lines = []
    for number, (accepts, moves) in automaton(term).items():
        options = [f"{_class(chars)} {name}-{target}" for target, chars in moves.items() if target != number]
        loop = f"{_class(moves[number])}* " if number in moves else ""
        options += ['""'] * accepts
        lines.append(f"{name}-{number} ::= {loop}({' | '.join(options)})")
    return [f"{name} ::= {name}-0" if lines else f"{name} ::= {_NEVER}", *lines]
