"""How a pattern is read for writing: by `render`, by decoding grammars and by the fuzzer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TypeGuard

from callsieve.syntax import nodes
from callsieve.syntax.nodes import Hole, Node, Pattern, Type

WORD = re.compile(r"[\w.:/-]{1,128}")


@lru_cache(maxsize=4096)
def natural_spacing(text: str) -> str:
    """A literal as it is written: with its inner spaces, and the line breaks that no indentation follows."""
    return re.sub(r"[ \t\r]*\n([ \t]*)", lambda found: "" if found[1] else "\n", text).strip(" \t\r")


def holes(node: Node) -> Iterator[Hole]:
    """The holes that are written, which those in a look-ahead are not."""
    if isinstance(node, Hole):
        yield node
    elif not is_look_ahead(node):
        for child in nodes.children(node):
            yield from holes(child)


def is_look_ahead(node: Node) -> bool:
    return isinstance(node, nodes.Labelled) and node.label in nodes.LOOK_AHEADS


def has_hole(node: Node, *kinds: str) -> bool:
    return any(hole.kind in kinds for hole in holes(node))


def call_types(hole: Hole) -> list[tuple[nodes.Record | None, bool]]:
    """The call objects that a hole on its own takes, each with whether it stands in an array. None has no type."""
    if hole.kind not in ("json", "python") or "as" in hole.options:
        return []
    if hole.type is None or is_scalar(hole.type, "any"):
        return [(None, False), (None, True)]
    found: list[tuple[nodes.Record | None, bool]] = []
    for member in nodes.members(hole.type):
        for item in nodes.members(member.item) if isinstance(member, nodes.ArrayOf) else (member,):
            if isinstance(item, nodes.Record) and any(field.role == "name" for field in item.fields):
                found.append((item, item is not member))
    return found


def is_scalar(type_: Type, *names: str) -> bool:
    return isinstance(type_, nodes.Scalar) and type_.name in names


def writes_calls(node: Node) -> bool:
    return any(hole.kind == "name" or call_types(hole) for hole in holes(node))


def is_optional_group(node: Node, pattern: Pattern) -> TypeGuard[nodes.Repeat]:
    """Written `@( a @)?`, which the tree does not tell from the optional literal `@a@?`."""
    return isinstance(node, nodes.Repeat) and node.operator == "?" and pattern.source.startswith("@(", node.at)


def section_wrappers(pattern: Pattern) -> tuple[nodes.Repeat | None, nodes.Repeat | None]:
    """The optional groups at the ends of a call pattern: one stands before the first call, one after the last."""
    items = items_of(pattern.root)

    def wrapper(node: Node) -> nodes.Repeat | None:
        return node if is_optional_group(node, pattern) and not any(holes(node)) else None

    return (wrapper(items[0]), wrapper(items[-1])) if writes_calls(pattern.root) else (None, None)


def separator(loop: nodes.Repeat) -> nodes.Repeat | None:
    """The optional literal that ends a loop's body, if it is punctuation such as a comma: it stands between items."""
    last = items_of(loop.body)[-1]
    if loop.operator == "?" or not isinstance(last, nodes.Repeat) or last.operator != "?":
        return None
    is_punctuation = isinstance(last.body, nodes.Literal) and not re.search(r"[\w)\]}>]", last.body.text)
    return last if is_punctuation else None


def items_of(node: Node) -> list[Node]:
    """A sequence's items but for mere whitespace; the node itself if there are none."""
    items = node.items if isinstance(node, nodes.Sequence) else ()
    return [item for item in items if not isinstance(item, nodes.Literal) or item.visible] or [node]
