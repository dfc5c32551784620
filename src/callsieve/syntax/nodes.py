"""The syntax tree of a pattern. `at` is an offset into the pattern's text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Union

WHITESPACE = " \t\r\n"


class Scalar(NamedTuple):
    name: str  # any, string, number, integer, boolean, null, object or tool


class Constant(NamedTuple):
    text: str


class ArrayOf(NamedTuple):
    item: Type
    filled: bool = False


class MapOf(NamedTuple):
    value: Type


class Field(NamedTuple):
    names: tuple[str, ...]
    type: Type | None  # None is anything but null
    optional: bool = False
    role: str | None = None  # name, arguments or id, whether by "as" or by the field's own name


class Record(NamedTuple):
    fields: tuple[Field, ...]
    closed: bool = False


class OneOf(NamedTuple):
    members: tuple[Type, ...]


Type = Union[Scalar, Constant, ArrayOf, MapOf, Record, OneOf]  # noqa: UP007

# The fields of a JSON call, most preferred first.
ROLE_OF_FIELD = {"name": "name", "id": "id", "arguments": "arguments", "args": "arguments", "parameters": "arguments"}


class Literal(NamedTuple):
    text: str  # as written, with its whitespace, which only rendering follows
    at: int

    @property
    def visible(self) -> str:
        return "".join(char for char in self.text if char not in WHITESPACE)


class Blank(NamedTuple):
    line_break: bool  # \n, else \s
    at: int


class Word(NamedTuple):
    at: int


class Anchor(NamedTuple):
    end: bool  # @$, else @^
    at: int


class Backreference(NamedTuple):
    target: str  # name or key
    at: int


class Hole(NamedTuple):
    kind: str  # json, python, name, id, key, value, reasoning, text or skip
    type: Type | None
    reading: str | None  # of a value: string, json or xml
    options: dict[str, str]
    at: int


class Sequence(NamedTuple):
    items: tuple[Node, ...]


class Choice(NamedTuple):
    options: tuple[Node, ...]


class Repeat(NamedTuple):
    body: Node
    operator: str  # ?, * or +
    at: int


class Labelled(NamedTuple):
    body: Node
    label: str  # peek, not, id or marker
    at: int


Node = Union[Literal, Blank, Word, Anchor, Backreference, Hole, Sequence, Choice, Repeat, Labelled]  # noqa: UP007

RAW_HOLES = ("value", "reasoning", "text", "skip")
LOOK_AHEADS = ("peek", "not")


class Pattern(NamedTuple):
    source: str
    root: Node


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Sequence):
        return node.items
    if isinstance(node, Choice):
        return node.options
    return (node.body,) if isinstance(node, (Repeat, Labelled)) else ()


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, in the order of the pattern's text."""
    yield node
    for child in children(node):
        yield from walk(child)


def members(type_: Type) -> tuple[Type, ...]:
    return type_.members if isinstance(type_, OneOf) else (type_,)
