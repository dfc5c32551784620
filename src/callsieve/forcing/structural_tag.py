"""Writes a grammar as an xgrammar structural tag: JSON Schemas, with GBNF for all that lies between them."""

from __future__ import annotations

import json
from functools import cache
from itertools import groupby
from typing import Any

from callsieve.forcing.gbnf import write_gbnf
from callsieve.forcing.terms import LONGEST_GAP, Alt, Json, Repeat, Rule, Seq, Term, seq


def write_structural_tag(start: Term) -> str:
    @cache
    def part(term: Term) -> dict[str, Any]:
        if not term.delegates:
            return {"type": "grammar", "grammar": write_gbnf(term, for_xgrammar=True)}
        if isinstance(term, Json) and _is_misread(term.schema):
            return part(term.spelled())
        if isinstance(term, Json):
            return {"type": "json_schema", "json_schema": term.schema, "max_whitespace_cnt": LONGEST_GAP}
        if isinstance(term, Seq):
            runs = [(delegates, list(run)) for delegates, run in groupby(term.items, lambda item: item.delegates)]
            items = [item for delegates, run in runs for item in (run if delegates else [seq(*run)])]
            return {"type": "sequence", "elements": list(map(part, items))}
        if isinstance(term, Alt):
            return {"type": "or", "elements": list(map(part, term.options))}
        if isinstance(term, Repeat):
            return {"type": {"?": "optional", "*": "star", "+": "plus"}[term.suffix], "content": part(term.body)}
        assert isinstance(term, Rule)
        return part(term.body)

    return json.dumps({"type": "structural_tag", "format": part(start)}, ensure_ascii=False)


def _is_misread(schema: Any) -> bool:
    """xgrammar allows no escapes in a string of bounded length, and no spaces in a constant array or object."""
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(map(_is_misread, schema))
    if isinstance(schema.get("enum"), list):
        return any(isinstance(value, (list, dict)) for value in schema["enum"])
    return bool(schema.keys() & {"minLength", "maxLength"}) or any(map(_is_misread, schema.values()))
