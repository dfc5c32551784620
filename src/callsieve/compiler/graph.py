"""A pattern's tree as a graph of states, and the checks that need only the tree."""

from __future__ import annotations

from callsieve.errors import PatternError
from callsieve.syntax import nodes
from callsieve.syntax.nodes import Node, Pattern

MAX_ELEMENTS = 1000


class State:
    """`kind` is node (a leaf of the tree), choice, loop, end, or a label with or without "-end"."""

    def __init__(self, kind: str, origin: tuple[int, int], *successors: State, node: Node | None = None) -> None:
        self.kind = kind
        self.origin = origin
        self.successors = list(successors)  # of a look-ahead: what follows it, then its body
        self.node = node


def build_graph(pattern: Pattern, index: int) -> State:
    _check(pattern)
    return _link(pattern.root, State("end", (index, len(pattern.source))), index)


def _link(node: Node, after: State, index: int) -> State:
    if isinstance(node, nodes.Sequence):
        for item in reversed(node.items):
            after = _link(item, after, index)
        return after
    if isinstance(node, nodes.Choice):
        options = [_link(option, after, index) for option in node.options]
        return State("choice", options[0].origin, *options)
    origin = (index, node.at)
    if isinstance(node, nodes.Repeat):
        if node.operator == "?":
            return State("choice", origin, _link(node.body, after, index), after)
        loop = State("loop", origin)
        loop.successors = [_link(node.body, loop, index), after]
        return loop if node.operator == "*" else loop.successors[0]
    if isinstance(node, nodes.Labelled):
        if node.label in nodes.LOOK_AHEADS:
            return State(node.label, origin, after, _link(node.body, State("look-end", origin), index))
        return State(node.label, origin, _link(node.body, State(f"{node.label}-end", origin, after), index))
    if isinstance(node, nodes.Literal) and not node.visible:
        return after
    return State("node", origin, after, node=node)


def _may_be_empty(node: Node, raw_may_be: bool) -> bool:
    if isinstance(node, nodes.Sequence):
        return all(_may_be_empty(item, raw_may_be) for item in node.items)
    if isinstance(node, nodes.Choice):
        return any(_may_be_empty(option, raw_may_be) for option in node.options)
    if isinstance(node, nodes.Repeat):
        return node.operator != "+" or _may_be_empty(node.body, raw_may_be)
    if isinstance(node, nodes.Labelled):
        return node.label in nodes.LOOK_AHEADS or _may_be_empty(node.body, raw_may_be)
    if isinstance(node, nodes.Hole):
        return "is" in node.options or (raw_may_be and node.kind in nodes.RAW_HOLES)
    return isinstance(node, nodes.Anchor) or (isinstance(node, nodes.Literal) and not node.visible)


def _check(pattern: Pattern) -> None:
    def fault(message: str, at: int, hint: str) -> PatternError:
        return PatternError(message, pattern.source, at, hint)

    everything = list(nodes.walk(pattern.root))
    if len(everything) > MAX_ELEMENTS:
        raise fault(f"the pattern has over {MAX_ELEMENTS} elements", 0, "split it in several")
    if _may_be_empty(pattern.root, False):
        raise fault("the pattern can match nothing at all", 0, "make at least one literal or hole required")
    kinds_before = set()
    for node in everything:
        if isinstance(node, nodes.Hole):
            kinds_before.add(node.kind)
        elif isinstance(node, nodes.Backreference) and node.target not in kinds_before:
            raise fault(f"no {node.target} comes before this", node.at, f"capture one with @@{node.target}@@")
        elif isinstance(node, nodes.Repeat) and node.operator != "?" and _may_be_empty(node.body, True):
            raise fault("this is an empty loop: its body can match nothing", node.at, "put a required literal in it")
        elif isinstance(node, nodes.Labelled):
            _check_group(node, pattern.source)


def _check_group(group: nodes.Labelled, source: str) -> None:
    looks = group.label in nodes.LOOK_AHEADS
    for inner in nodes.walk(group.body):
        if isinstance(inner, nodes.Hole):
            refused = inner.kind not in ("json", "python") if looks else inner.kind in ("reasoning", "text")
        else:
            refused = isinstance(inner, nodes.Labelled) and inner.label == "id" and group.label != "marker"
        if refused:
            at = inner.at  # type: ignore[union-attr]
            raise PatternError(f"this cannot stand in a group labelled {group.label}", source, at, "move it out")
