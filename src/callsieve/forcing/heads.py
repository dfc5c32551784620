"""The shortest texts that open a pattern or close a raw hole, and free text that holds none of them.

The parser ignores whitespace in literals, so a head has none of its own. The four whitespace characters stand for
`\\n`, `\\s`, `\\w`, and the place where a literal is naturally spaced.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, pairwise, product

from callsieve.compiler.markers import MARKED, Marker
from callsieve.errors import UsageError
from callsieve.forcing import terms
from callsieve.forcing.terms import ANYTHING, EMPTY, NOTHING, SPACES, Chars, Except, Term, Text, alt, repeat, seq
from callsieve.rendering import conventions
from callsieve.rendering.spelling import as_json
from callsieve.syntax import nodes
from callsieve.syntax.nodes import WHITESPACE, Hole, Node

_LINE_BREAK, _SPACE, _WORD, _SPACING = "\n", " ", "\t", "\r"
_MOST_STEPS = 50_000
_MOST_PIECES = 8
_TAG_END = r"(?<=[\w|｜]>)"
_WORD_CHAR = Chars({chr(code) for code in range(128)} - set(terms.WORD_CHARS + ".:/"), negated=True)
_TERMS = {_LINE_BREAK: Text("\n"), _SPACE: Chars(WHITESPACE), _WORD: repeat(_WORD_CHAR, 1), _SPACING: EMPTY}
_REGEXES = {_LINE_BREAK: r"\n", _SPACE: r"\s", _WORD: r"[\w.:/-]+", _SPACING: "(?:)"}
_GROUP_END = nodes.Sequence(())

Ahead = tuple[Node, ...]


def items_of(node: Node) -> Ahead:
    """Without the literals that are only layout."""
    items = node.items if isinstance(node, nodes.Sequence) else (node,)
    return tuple(item for item in items if not isinstance(item, nodes.Literal) or item.visible)


class _Paths:
    """Yields each leaf that comes next on some path. The caller says with `go` which paths are followed further."""

    def __init__(self, ahead: Ahead) -> None:
        self._waiting = [("", Marker(), ahead)]

    def go(self, text: str, marker: Marker, ahead: Ahead) -> None:
        self._waiting.append((text, marker, ahead))

    def __iter__(self) -> Iterator[tuple[str, Marker, Node | None, Ahead]]:
        seen = set()
        while self._waiting:
            text, marker, ahead = self._waiting.pop()
            place = (text, marker, *map(id, ahead))
            if place in seen:
                continue
            seen.add(place)
            if len(seen) > _MOST_STEPS:
                raise UsageError("a pattern has too many spellings for a grammar: use fewer optional parts in a row")
            node, rest = ahead[0] if ahead else None, ahead[1:]
            if isinstance(node, nodes.Sequence) and node is not _GROUP_END:
                self.go(text, marker, items_of(node) + rest)
            elif isinstance(node, nodes.Choice):
                self._waiting += [(text, marker, (option, *rest)) for option in node.options]
            elif isinstance(node, nodes.Repeat):
                self.go(text, marker, (node.body, *rest))
                if node.operator != "+":
                    self.go(text, marker, rest)
            elif isinstance(node, nodes.Blank):
                self.go(text + (_LINE_BREAK if node.line_break else _SPACE), marker, rest)
            elif isinstance(node, (nodes.Word, nodes.Backreference)):
                self.go(text + _WORD, marker, rest)
            elif isinstance(node, nodes.Labelled) and node.label in ("id", "not"):
                self.go(text, marker, (node.body, *rest) if node.label == "id" else rest)
            elif isinstance(node, nodes.Literal) and not node.visible:
                self.go(text, marker, rest)
            else:
                yield text, marker, node, rest


def openers(root: Node, names: Iterable[str], *, at_start: bool = False) -> dict[str, bool]:
    """What opens a match, and whether it is a marker. A call with no marker is opened by an offered name."""
    found: dict[str, bool] = {}
    paths = _Paths((root,))
    for text, marker, node, rest in paths:
        if isinstance(node, nodes.Literal):
            for char in _head(node.text):
                text, marker = (text, marker) if marker.marked else (text + char, marker.after(char))
            if marker.marked or marker.state == "unmarked":
                found[text] = marker.marked
            else:
                paths.go(text, marker, rest)
        elif isinstance(node, nodes.Labelled) and node.label == "marker" and marker.state == "undecided":
            paths.go(text, Marker("grouped"), (node.body, _GROUP_END, *rest))
        elif isinstance(node, nodes.Labelled):
            paths.go(text, marker, rest if node.label == "peek" else (node.body, *rest))
        elif isinstance(node, nodes.Anchor) and not node.end:
            if at_start and not text:
                paths.go(text, marker, rest)
        elif node is _GROUP_END or marker.at_hole() == MARKED or marker.state == "grouped":
            found[text] = True
        elif not isinstance(node, Hole):
            found[text] = False
        elif node.kind == "name" and "is" not in node.options:
            for name in names:
                paths.go(text + _head(name), marker.at_hole(), rest)
        elif marker.state != "unmarked" and conventions.call_types(node):
            found |= {_head(f"{key}: {_quoted(name, node)}"): False for key in _name_keys(node) for name in names}
        elif node.kind == "id" or not text:
            paths.go(text + _WORD * (node.kind == "id"), marker, rest)
        else:
            found[text + "{" * (node.kind in ("json", "python"))] = False
    return {head.lstrip(WHITESPACE): marked for head, marked in found.items() if head.strip(WHITESPACE)}


def _name_keys(hole: Hole) -> Iterator[str]:
    for record, _ in conventions.call_types(hole):
        names = (
            [name for field in record.fields if field.role == "name" for name in field.names] if record else ["name"]
        )
        yield from (name if "keys" in hole.options else _quoted(name, hole) for name in names)


def _quoted(text: str, hole: Hole) -> str:
    return f"{hole.options['quote']}{text}{hole.options['quote']}" if "quote" in hole.options else as_json(text)


def _head(text: str) -> str:
    return _SPACING.join(piece.strip(WHITESPACE) for piece in pieces(text))


def pieces(literal: str) -> list[str]:
    """Split where models put whitespace: between words, between tags, and after a barred word.

    The space before a word stays with it.
    """
    found = re.split(r"[\t\r\n]| (?!\w)|(?= )|(?<=>)(?=<)|(?<=\w｜)(?=\w)", literal.strip(WHITESPACE))
    return [piece for piece in found if piece.strip(WHITESPACE)]


def closers(ahead: Ahead, name: str = "") -> list[str]:
    """What comes next, up to the end of its first literal or look-ahead."""
    found = set()
    paths = _Paths(ahead)
    for text, marker, node, rest in paths:
        peeks = any(other is _GROUP_END for other in rest) or any(getattr(n, "label", "") == "peek" for n in rest[:1])
        if isinstance(node, nodes.Labelled):
            paths.go(text, marker, (node.body, _GROUP_END) if node.label == "peek" else (node.body, *rest))
        elif isinstance(node, nodes.Literal) and peeks:
            paths.go(text + _head(node.text) + _SPACING * (rest[0] is not _GROUP_END), marker, rest)
        elif isinstance(node, nodes.Literal):
            found.add(text + _head(node.text))
        elif isinstance(node, Hole) and node.kind == "name" and name:
            paths.go(text + name, marker, rest)
        elif isinstance(node, Hole) and node.kind in ("json", "python") and not text:
            found.update("{[")
        elif not isinstance(node, nodes.Anchor):
            found.add(text)
    return sorted({head.rstrip(_SPACING) for head in found} - {""})


def finder(heads: Iterable[str]) -> re.Pattern[str]:
    """Finds any of the heads in a text."""
    regexes = [r"\s*".join(_REGEXES.get(char) or re.escape(char) for char in head) for head in heads]
    return re.compile("|".join(regexes) or "(?!)")


def shortest(heads: Iterable[str]) -> list[str]:
    """Without those that hold another."""
    kept: list[str] = []
    for head in sorted(set(heads), key=lambda head: (len(head), head)):
        if not any(other in head for other in kept):
            kept.append(head)
    return kept


def spelled(heads: Iterable[str]) -> Term:
    """Any of the heads, with whitespace anywhere in it. Those that begin alike share their beginning."""
    options = []
    for first, same in groupby(sorted(heads), key=lambda head: head[0]):
        rests = [head[1:] for head in same]
        rest = seq(SPACES, spelled(filter(None, rests)))
        options.append(seq(_TERMS.get(first) or Text(first), repeat(rest, "" not in rests, 1)))
    return alt(*options)


def containing(heads: Iterable[str]) -> Term:
    return seq(ANYTHING, spelled(shortest(heads)))


def usual_spellings(heads: list[str]) -> list[str]:
    """Of all the heads, or none if they cannot be listed."""
    if any(_WORD in head or len(_spacings(head)) > _MOST_PIECES for head in heads):
        return []
    return sorted({"".join(spelling) for head in heads for spelling in product(*_spacings(head))})


def first_tags(heads: list[str]) -> list[str]:
    """Each head up to the end of its first tag, which no spacing between its tags can hide."""
    return shortest(re.split(_TAG_END, head)[0] for head in heads)


def _spacings(head: str) -> list[list[str]]:
    """Each piece in its usual spellings: a tag may end a line, and anything else a word."""
    parts = re.split(rf"{_SPACING}+|{_TAG_END}(?=\S)", head)
    later = [[part, ("\n" if before.endswith(">") else " ") + part] for before, part in pairwise(parts)]
    return [parts[:1], *later]


def free_text(heads: list[str], base: Term = ANYTHING, beginning: Term = NOTHING, whole: Term = NOTHING) -> Except:
    """Text in which no head is found, nor begins so that the head after it would complete it."""
    heads = shortest(heads)
    stubs = [
        head[:cut]
        for head in heads
        for cut in range(1, len(head))
        if head[:cut].strip(WHITESPACE) and any(other.startswith(head[cut:]) for other in heads)
    ]
    term = Except(base, alt(containing(heads), beginning), alt(whole, seq(containing(stubs), SPACES)), finder(heads))
    if (base, beginning, whole) == (ANYTHING, NOTHING, NOTHING):
        term.excluded = usual_spellings(heads)
    return term
