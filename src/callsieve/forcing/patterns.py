"""The matches of one pattern that a model may write.

Of a choice with holes, only the first option that can hold the call is written: later ones are slips that the parser
tolerates. Plain literals may be spelled in any way that the pattern allows.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from callsieve.errors import UsageError
from callsieve.forcing import heads, schemas, terms
from callsieve.forcing.heads import Ahead, items_of
from callsieve.forcing.holes import Holes, Tool
from callsieve.forcing.raw_values import split_strings
from callsieve.forcing.schemas import Reduced
from callsieve.forcing.terms import EMPTY, GAP, NOTHING, Chars, Member, Term, Text, alt, repeat, rule, seq
from callsieve.forcing.values import FREE_KEY
from callsieve.rendering import conventions, lookahead
from callsieve.rendering.conventions import has_hole, writes_calls
from callsieve.rendering.spelling import spell_key
from callsieve.rendering.typed import fits
from callsieve.syntax import nodes
from callsieve.syntax.nodes import Hole, Node

_ID = terms.Rule("id", repeat(Chars(terms.WORD_CHARS + ".:/"), 1, 64), lexical=True)
_WORD = terms.Rule(
    "index", repeat(Chars(terms.WORD_CHARS), 1, 64), lexical=True
)  # with a colon, a name before it could take it
_MOST_ROUNDS = 4  # of a loop that holds nothing
_ARGUMENT_HOLES = ("key", "value", "json", "python")


class Place(NamedTuple):
    ahead: Ahead = ()
    before: str = ""  # the last visible character, or the kind of the last hole
    at_start: bool = False
    at_end: bool = False
    calls: str = "needed"  # or spare, where the match has another call, or none
    tool: Tool | None = None
    key: str | None = None  # of the argument being written; None for one that the schema does not name
    value: list[Reduced] | None = None  # its options
    taken: frozenset[str] = frozenset()  # the keys that the pattern itself gives


class PatternWriter:
    def __init__(self, tools: list[Tool], parallel: bool) -> None:
        self.written: set[str] = set()  # the tools that some pattern can call
        self._tools = tools
        self._parallel = parallel
        self._holes = Holes()

    def write(self, items: Ahead, place: Place) -> Term:
        parts = []
        place = place._replace(taken=place.taken | {key for item in items for key in _given_keys(item)})
        main = _main_call(items) if place.tool is None else None
        index = 0
        while index < len(items):
            inner = place._replace(calls="spare") if place.calls == "needed" and main not in (None, index) else place
            end, term = self._next(items, index, inner, main)
            parts.append(term)
            if place.at_end and place.calls == "none" and _is_hole(items[index], "reasoning", "text"):
                rest = self.write(items[end:], place._replace(before="value"))
                return seq(*parts, terms.optional(rest))  # the output may end inside it
            place = place._replace(before=_before(items[index:end], place.before), at_start=False)
            index = end
        return seq(*parts)

    def _next(self, items: Ahead, index: int, place: Place, main: int | None) -> tuple[int, Term]:
        """Write the item, and with it those that depend on the same tool or the same argument. Returns their end."""
        if place.tool is None and (end := _call_end(items, index)):
            is_main = main is not None and index <= main < end and place.calls != "none"
            place = place._replace(ahead=items[end:] + place.ahead, calls="needed" if is_main else place.calls)
            return end, self._any_tool(items[index:end], place)
        if place.tool and place.value is None and (end := _pair_end(items, index)):
            return self._pairs(items, index, end, place)
        return index + 1, self._node(items[index], place._replace(ahead=items[index + 1 :] + place.ahead))

    def _any_tool(self, items: Ahead, place: Place) -> Term:
        options = []
        for tool in self._tools if place.calls != "none" else ():
            by_key = any(has_hole(item, "key") for item in items)
            for schema in schemas.options(tool.schema, tool.root) if by_key else [tool.schema]:
                inner = place._replace(tool=tool._replace(schema=schema))
                options.append(self.write(items, inner) if _holds_required(items, inner) else NOTHING)
                self.written.update([tool.name] if options[-1] is not NOTHING else [])
        return rule("call", alt(*options))

    def _pairs(self, items: Ahead, index: int, end: int, place: Place) -> tuple[int, Term]:
        """A key and its value outside a loop, with the loop of further ones that may follow."""
        assert place.tool
        pair, rest = items[index:end], items[end:]
        if given := next(_given_keys(pair[0]), None):
            schema = place.tool.schema.get("properties", {}).get(given, place.tool.schema.get("additionalProperties"))
            value = schemas.options(schema, place.tool.root) if isinstance(schema, dict) else []
            return end, self.write(pair, place._replace(key=given, value=value, ahead=rest + place.ahead))
        loop = next((item for item in rest if isinstance(item, nodes.Repeat) and has_hole(item, "key")), None)
        if loop is None:
            first, later = items[index:end], None
        else:
            first, later = items[index : end + rest.index(loop)], items_of(loop.body)
            end += rest.index(loop) + 1
        return end, self._arguments(first, later, items[end:] + place.ahead, place)

    def _arguments(self, first: Ahead, later: Ahead | None, ahead: Ahead, place: Place) -> Term:
        """One or more: the first as `first` spells it, and the others as `later` does."""
        assert place.tool
        schema, root = place.tool.schema, place.tool.root
        if "properties" not in schema:
            return NOTHING
        place = place._replace(ahead=(nodes.Repeat(nodes.Sequence(later), "?", 0), *ahead) if later else ahead)
        between = later[: -len(first)] if later and later[-len(first) :] == first else None
        ending = place._replace(before=_before(first, ""))

        def member(key: str | None, value: Reduced) -> Member:
            options = schemas.options(value, root)
            one = rule("argument", self.write(first, place._replace(key=key, value=options)))
            if between is None:
                more = (
                    rule("argument", self.write(later, ending._replace(key=key, value=options))) if later else NOTHING
                )
            else:
                more = seq(self._separator(between, first, ending), one)
            return Member(one, more, key in schema["required"])

        members = [member(key, value) for key, value in schema["properties"].items() if key not in place.taken]
        rest = schema["additionalProperties"]
        return terms.some_of(members, None if rest is False else member(None, rest))

    def _separator(self, items: Ahead, body: Ahead, place: Place) -> Term:
        """What stands between two rounds of a loop. Without it, `a=1` and `b=2` would run together."""
        items = tuple(item.body if isinstance(item, nodes.Repeat) and item.operator == "?" else item for item in items)
        term = self.write(items, place._replace(ahead=body, at_end=False))
        needs_space = not items and place.before in ("json", "python") and _is_hole(body[0], "key", "name")
        return Chars(" \n") if needs_space else term

    def _node(self, node: Node, place: Place) -> Term:
        if isinstance(node, nodes.Literal):
            return _literal(node.text, place.before)
        if isinstance(node, nodes.Blank):
            return Text("\n" if node.line_break else " ")
        if isinstance(node, nodes.Anchor):
            return EMPTY if (place.at_end and not place.ahead if node.end else place.at_start) else NOTHING
        if isinstance(node, nodes.Sequence):
            return self.write(items_of(node), place)
        if isinstance(node, nodes.Choice):
            return self._choice(node, place)
        if isinstance(node, nodes.Repeat):
            return self._repeat(node, place)
        if isinstance(node, nodes.Labelled):
            return _look_ahead(node, place) if conventions.is_look_ahead(node) else self._node(node.body, place)
        if isinstance(node, Hole) and node.kind not in ("name", "key", "id"):
            return self._hole(node, place)
        if isinstance(node, Hole) and "is" in node.options:
            is_other_name = node.kind == "name" and place.tool and place.tool.name != node.options["is"]
            return NOTHING if is_other_name else EMPTY
        return seq(_gap_before_word(place.before), _word(node, place))

    def _choice(self, choice: nodes.Choice, place: Place) -> Term:
        if not any(map(_is_filled, choice.options)):
            plain = [option for option in choice.options[1:] if _is_plain(option)]
            written = alt(*(self.write(items_of(option), place) for option in (choice.options[0], *plain)))
            if written is not NOTHING:
                return written
        found = []
        needs_call = place.calls == "needed" and place.tool is None and writes_calls(choice)
        for option in choice.options:
            items = items_of(option)
            if (needs_call and not writes_calls(option)) or not _holds_required(items, place, within=choice):
                continue
            found.append(self.write(items, place))
            if found[-1] is NOTHING:
                continue
            readings = {hole.reading for hole in conventions.holes(option) if hole.kind == "value"}
            if place.value is not None and readings == {"string"}:  # later options hold the other types
                place = place._replace(value=split_strings(place.value)[1])
            elif not needs_call or self.written.issuperset(tool.name for tool in self._tools):
                break
        return alt(*found)

    def _repeat(self, loop: nodes.Repeat, place: Place) -> Term:
        body, least = items_of(loop.body), int(loop.operator == "+")
        if not _is_filled(loop):
            if not least and not _is_plain(loop.body):
                return EMPTY
            return repeat(self.write(body, place), least, 1 if loop.operator == "?" else _MOST_ROUNDS)
        makes_calls = has_hole(loop, "name") or (place.tool is None and writes_calls(loop))
        if makes_calls and (place.tool is None or loop.operator != "?"):
            least = least or (place.calls == "needed" and place.tool is None)
            place = place._replace(tool=None)
            if not least and (place.calls == "none" or not self._parallel):
                return EMPTY
        elif place.tool and place.value is None and has_hole(loop, *_ARGUMENT_HOLES):
            given = set(_given_keys(loop.body))
            required = _required(place)
            least = least or bool(required & given if given else required - place.taken)
        if loop.operator == "?" or not (makes_calls or (place.tool and has_hole(loop, "key"))):
            return repeat(self.write(body, place), least, 1)
        last = (body[-1],) if conventions.separator(loop) or _looks_ahead_first(body[-1]) else ()
        body = body[: len(body) - len(last)]
        ending = place._replace(before=_before(body, ""))
        if makes_calls:
            one = rule("call", self.write(body, place._replace(ahead=(*last, loop, *place.ahead), calls="needed")))
            rounds = seq(one, repeat(seq(self._separator(last, body, ending), one)) if self._parallel else EMPTY)
        else:
            rounds = self._arguments(body, last + body, last + place.ahead, place)
        return repeat(seq(rounds, self.write(last, ending)), least, 1)

    def _hole(self, hole: Hole, place: Place) -> Term:
        if hole.kind == "skip":
            if any(has_hole(item, "name") or (writes_calls(item) and not place.tool) for item in place.ahead[:1]):
                raise UsageError(
                    "this format has no grammar: it skips to a call, so it does not say how one is spelled"
                )
            return GAP
        root = place.tool.root if place.tool else {}
        if hole.kind in nodes.RAW_HOLES:
            stops = heads.closers(place.ahead)
            if not stops and not place.at_end:
                return NOTHING
            if hole.kind == "value" and place.value is not None:
                return self._holes.raw(hole, stops).value(place.value, root)
            return self._holes.free_text(stops)
        if place.value is not None:
            return seq(GAP, self._holes.value(hole, place.value, root))
        if place.tool and hole.options.get("as") != "value":
            return seq(GAP, self._holes.arguments(hole, hole.type, place.tool))
        if not conventions.call_types(hole):
            return seq(GAP, self._holes.typed(hole, hole.type))
        if place.calls == "none":
            return NOTHING
        calls = {tool.name: self._holes.call(hole, tool) for tool in self._tools}
        self.written.update(name for name, call in calls.items() if call is not NOTHING)
        return seq(GAP, self._holes.calls(hole, list(calls.values()), self._parallel))


def _is_hole(node: Node, *kinds: str) -> bool:
    return isinstance(node, Hole) and node.kind in kinds


def _is_filled(node: Node) -> bool:
    return any(hole.kind != "skip" for hole in conventions.holes(node))


def _is_plain(node: Node) -> bool:
    """Literals, with no loop or look-ahead; and more than a word, which would be a catch-all."""
    return not all(isinstance(item, nodes.Word) for item in items_of(node) or [node]) and not any(
        isinstance(each, Hole) or conventions.is_look_ahead(each) or getattr(each, "operator", "?") != "?"
        for each in nodes.walk(node)
    )


def _looks_ahead_first(node: Node) -> bool:
    return isinstance(node, nodes.Choice) and any(map(conventions.is_look_ahead, items_of(node.options[0])[:1]))


def _given_keys(node: Node) -> Iterator[str]:
    """Of the keys that the pattern itself gives, those that are not in a choice."""
    if isinstance(node, Hole) and node.kind == "key" and "is" in node.options:
        yield node.options["is"]
    elif not isinstance(node, nodes.Choice):
        for child in nodes.children(node):
            yield from _given_keys(child)


def _required(place: Place) -> set[str]:
    assert place.tool
    options = schemas.options(place.tool.schema, place.tool.root)
    return {key for option in options for key in option.get("required", ())}


def _holds_required(items: Ahead, place: Place, within: Node | None = None) -> bool:
    if place.tool is None or place.value is not None or (within and not has_hole(within, *_ARGUMENT_HOLES)):
        return True
    found = [hole for item in items for hole in conventions.holes(item) if hole.kind in _ARGUMENT_HOLES]
    keys = {hole.options.get("is") for hole in found if hole.kind == "key"}
    takes_any = None in keys or (not keys and any(hole.kind != "value" for hole in found))
    return takes_any or _required(place) <= keys | place.taken


def surely_calls(node: Node) -> bool:
    if isinstance(node, Hole) or conventions.is_look_ahead(node):
        return writes_calls(node)
    if isinstance(node, nodes.Repeat) and node.operator != "+":
        return False
    return (all if isinstance(node, nodes.Choice) else any)(map(surely_calls, nodes.children(node)))


def _main_call(items: Ahead) -> int | None:
    """The item that makes the call which a match must have."""
    calling = [index for index, item in enumerate(items) if writes_calls(item)]
    certain = [index for index in calling if surely_calls(items[index])]
    return next(iter(certain or calling), None)


def _call_end(items: Ahead, index: int) -> int:
    """If a call that a name hole names starts at this item, and is more than a group, where it ends; else 0."""
    end, named = 0, False
    for position, item in enumerate(items[index:], start=index):
        has_name = has_hole(item, "name")
        is_whole = has_name and not isinstance(item, Hole) and has_hole(item, *_ARGUMENT_HOLES)
        if (has_name and named) or (is_whole and position == index and not _goes_on(items[index + 1 :])):
            break
        named |= has_name
        refers = any(isinstance(each, nodes.Backreference) for each in nodes.walk(item))
        is_part = has_hole(item, "key", "value") or any(
            hole.kind in ("json", "python") and (named or hole.options.get("as") == "arguments")
            for hole in conventions.holes(item)
        )
        if has_name or refers or is_part:
            end = position + 1
        elif position == index and not conventions.is_look_ahead(item):
            break
    return end if named else 0


def _goes_on(items: Ahead) -> bool:
    return any(has_hole(item, *_ARGUMENT_HOLES) and not has_hole(item, "name") for item in items)


def _pair_end(items: Ahead, index: int) -> int:
    """If a key is this item, where its value ends; else 0."""
    if not has_hole(items[index], "key") or has_hole(items[index], "value", "json", "python"):
        return 0
    values = [at for at in range(index, len(items)) if has_hole(items[at], "value", "json", "python")]
    return values[0] + 1 if values else 0


def _before(items: Ahead, before: str) -> str:
    """What the first spelling of these items ends with."""
    for item in items:
        if isinstance(item, nodes.Literal):
            before = item.visible[-1:] or before
        elif isinstance(item, Hole) and "is" not in item.options and item.kind != "skip":
            before = "value" if item.kind in nodes.RAW_HOLES else item.kind
        elif isinstance(item, (nodes.Word, nodes.Backreference)):
            before = "name"
        elif isinstance(item, nodes.Blank):
            before = before if before == "value" else " "
        elif not conventions.is_look_ahead(item) and (_is_filled(item) or getattr(item, "operator", "+") == "+"):
            before = _before(nodes.children(item)[: 1 if isinstance(item, nodes.Choice) else None], before)
    return before


def _literal(source: str, before: str) -> Term:
    """Whitespace may stand before each of its pieces, but not where it would join a value or a key."""
    first, *others = [Text(piece, markup=True) for piece in heads.pieces(conventions.natural_spacing(source))]
    is_tight = before == "value" or first.text[0] in {"key": "\"'<>", "name": "\"'>", "id": "\"'>"}.get(before, "")
    return seq(EMPTY if is_tight else GAP, first, *(seq(GAP, piece) for piece in others))


def _gap_before_word(before: str) -> Term:
    if before in ("name", "id", "key"):
        return seq(Chars(" \n"), GAP)
    return EMPTY if before in ("value", *"\"'=<./") else GAP


def _word(node: Node, place: Place) -> Term:
    kind = node.target if isinstance(node, nodes.Backreference) else getattr(node, "kind", "")
    if kind == "name" and place.tool:
        name = place.tool.name
        return (
            Text(name)
            if conventions.WORD.fullmatch(name) and fits(name, getattr(node, "type", None), None)
            else NOTHING
        )
    if kind != "key":
        return _ID if kind == "id" else _WORD
    if place.key is None:
        named = place.tool.schema["properties"] if place.tool else ()
        return terms.Except(FREE_KEY, NOTHING, terms.one_of(*named)) if isinstance(node, Hole) else NOTHING
    key = spell_key(place.key, node) if isinstance(node, Hole) else place.key
    closer = {head[0] for head in heads.closers(place.ahead)}
    if not closer or not closer <= set("\"'<>"):
        return Text(key) if conventions.WORD.fullmatch(key) else NOTHING
    is_odd = key != key.strip() or not 0 < len(key) <= 256 or (place.before == "<" and key.startswith("/"))
    return NOTHING if is_odd or {*closer, *"<\r\n"} & set(key) else Text(key)


def _look_ahead(node: nodes.Labelled, place: Place) -> Term:
    """It passes unless the literals after it are certain to break it."""
    demands = (lookahead.demand_of(node.body, node.label == "not"),)
    following = heads.closers(place.ahead, place.tool.name if place.tool else "") or [""]
    return EMPTY if any(lookahead.after(demands, text) is not None for text in following) else NOTHING
