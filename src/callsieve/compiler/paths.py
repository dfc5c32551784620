"""Turns states into steps, one for each context in which a state can be reached.

What a state means depends on the path to it: whether a marker came first, whether it closes a raw hole, whether a
name or a key waits for it. Working that out here leaves the machine nothing to track.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from callsieve.compiler.graph import State
from callsieve.compiler.markers import MARKED, Marker
from callsieve.compiler.shapes import shape_of_hole, strings_of
from callsieve.engine import codes
from callsieve.engine.charset import CharSet
from callsieve.engine.dialects import MarkedJsonScanner
from callsieve.engine.program import Shape, Step
from callsieve.engine.python_scanner import PythonScanner
from callsieve.errors import PatternError
from callsieve.syntax import nodes
from callsieve.syntax.nodes import Hole, Pattern

MAX_STEPS = 20_000
LONGEST_NAME = 128
LONGEST_SKIP = 256

_WORD_ROLES = {"name": codes.NAME, "id": codes.ID, "key": codes.ARGUMENT_KEY}


class Context(NamedTuple):
    at_start: bool = False  # @^ matches
    needs_marker: bool = False
    marker: Marker = Marker()
    fresh: bool = True  # nothing has been consumed
    after_angle: bool = False
    closer: str = ""  # of a raw hole: empty, blank (nothing visible yet) or seen
    call: str = ""  # named, or nameless if its name is still to come
    keyed: bool = False  # a key waits for its value
    settled: bool = False  # nothing has been captured since a SETTLE
    follows_settled: bool = False
    looking: bool = False
    charged: bool = False

    @property
    def strict(self) -> bool:
        """No whitespace is skipped here."""
        return self.fresh or self.closer in ("empty", "blank")

    def consumed(self) -> Context:
        return self._replace(at_start=False, fresh=False, after_angle=False, closer=self.closer and "seen")

    def with_marker(self, marker: Marker) -> Context:
        return self._replace(marker=marker, needs_marker=self.needs_marker and not marker.marked)


class Specialiser:
    def __init__(self, patterns: tuple[Pattern, ...]) -> None:
        self.steps: list[Step] = []
        self._patterns = patterns
        self._made: dict[tuple[State, Context], Step] = {}
        self._waiting: list[tuple[Step, State, Context]] = []
        self._shapes: dict[tuple[State, bool], Shape] = {}
        self._endings: dict[State, bool] = {}

    def entry(self, starts: list[State], context: Context) -> Step:
        entry = self._new((0, 0))
        entry.op = codes.CHOICE
        entry.options = tuple(self._step(start, context) for start in starts)
        while self._waiting:
            self._fill(*self._waiting.pop())
        return entry

    def _fault(self, message: str, origin: tuple[int, int], hint: str) -> PatternError:
        return PatternError(message, self._patterns[origin[0]].source, origin[1], hint)

    def _new(self, origin: tuple[int, int]) -> Step:
        if len(self.steps) >= MAX_STEPS:
            raise self._fault(f"the format needs over {MAX_STEPS} steps", origin, "use fewer or simpler patterns")
        step = Step(codes.FAIL, len(self.steps))
        step.origin = origin
        self.steps.append(step)
        return step

    def _step(self, state: State, context: Context) -> Step:
        while state.kind in ("marker", "marker-end") or (state.kind == "node" and _is_start_anchor(state, context)):
            if state.kind != "node" and not context.marker.marked and not context.looking:
                context = context.with_marker(Marker("grouped") if state.kind == "marker" else MARKED)
            state = state.successors[0]
        if (state, context) not in self._made:
            self._made[state, context] = self._new(state.origin)
            self._waiting.append((self._made[state, context], state, context))
        return self._made[state, context]

    def _set(self, step: Step, op: int, context: Context) -> None:
        step.op = op
        step.skips = not context.strict and op not in (codes.CHOICE, codes.RAW, codes.STREAM, codes.SPACE)
        step.marked = context.marker.marked
        step.charged = context.charged
        step.looking = context.looking
        step.follows_settled = context.follows_settled

    def _then(self, step: Step, op: int, context: Context) -> Step:
        """Make `step` this operation, and return a new step that follows it."""
        self._set(step, op, context)
        step.next = self._new(step.origin)
        return step.next

    def _fill(self, step: Step, state: State, context: Context) -> None:
        if state.kind == "end" and context.closer == "empty":  # a raw hole with no closer runs to the end
            self._set(step, codes.AT_END, context)
            step.next = self._step(state, context._replace(closer="seen"))
        elif self._settles(state, context):
            if context.closer:
                step = self._then(step, codes.CUT, context)
            self._set(step, codes.SETTLE, context)
            step.next = self._step(state, context._replace(closer="", call="", settled=True, follows_settled=True))
        elif state.kind == "end":
            self._check_no_key_waits(state, context)
            self._set(step, codes.MATCH if context.settled else codes.FAIL, context)
        elif isinstance(state.node, Hole):
            self._fill_hole(step, state, state.node, context)
        elif state.kind == "node":
            self._fill_literal(step, state, context)
        else:
            self._fill_control(step, state, context)

    def _fill_control(self, step: Step, state: State, context: Context) -> None:
        if state.kind in ("choice", "loop"):
            context = context._replace(charged=context.charged or state.kind == "loop")
            self._set(step, codes.CHOICE, context)
            step.options = tuple(self._step(option, context) for option in state.successors)
            step.remembers = not context.closer and not context.looking
            step.stub = self._in_optional_closer(state, context)
        elif state.kind in nodes.LOOK_AHEADS:
            context = context._replace(charged=True)
            self._set(step, codes.LOOK, context)
            step.negative = state.kind == "not"
            step.body = self._step(state.successors[1], context._replace(looking=True))
            if context.closer == "empty" and not step.negative:
                context = context._replace(closer="blank")
            step.next = self._step(state.successors[0], context)
        elif state.kind == "look-end":
            self._set(step, codes.LOOK_END, context)
        else:
            self._set(step, codes.ID_START if state.kind == "id" else codes.ID_END, context)
            step.role = codes.ID
            step.next = self._step(state.successors[0], context._replace(settled=False))

    def _fill_literal(self, step: Step, state: State, context: Context) -> None:
        node = state.node
        step.stub = self._in_optional_closer(state, context)
        after = context.consumed()
        if isinstance(node, nodes.Literal):
            text, marker = node.visible, context.marker
            for length, char in enumerate("" if context.looking or marker.marked else text, start=1):
                marker = marker.after(char)
                if marker.marked and length < len(text):  # the rest is behind the marker, so it is a step of its own
                    step.text, text, stub = text[:length], text[length:], step.stub
                    step = self._then(step, codes.LITERAL, context)
                    step.stub, context = stub, after.with_marker(marker)
                    break
            self._set(step, codes.LITERAL, context)
            step.text = text
            after = after.with_marker(marker)._replace(after_angle=text.endswith("<"))
        elif isinstance(node, nodes.Blank):
            self._set(step, codes.LINE_BREAK if node.line_break else codes.SPACE, context)
            closer = "blank" if context.closer == "empty" else context.closer
            after = context._replace(fresh=False, closer=closer, charged=context.charged or context.fresh)
        elif isinstance(node, nodes.Anchor):
            self._set(step, codes.AT_END if node.end else codes.FAIL, context)
        elif isinstance(node, nodes.Backreference):
            self._set(step, codes.BACKREFERENCE, context)
            step.role = _WORD_ROLES[node.target]
        else:
            after = after._replace(charged=True)
            self._set(step, codes.WORD, context._replace(charged=True))
            step.limit = LONGEST_NAME
            step.whole_word = context.fresh
        step.next = self._step(state.successors[0], after)

    def _fill_hole(self, step: Step, state: State, hole: Hole, context: Context) -> None:
        context = context._replace(charged=True)
        if context.looking:
            self._fill_json(step, state, hole, context, codes.DROPPED)
            step.next = self._step(state.successors[0], context.consumed())
            return
        context = context.with_marker(context.marker.at_hole())
        if context.needs_marker and context.marker.state != "grouped":
            return
        # With no literal to close a raw hole, it ends where this hole matches.
        is_closer = context.closer == "empty" and hole.kind not in nodes.RAW_HOLES and "is" not in hole.options
        if context.closer and not is_closer:
            step = self._then(step, codes.CUT, context)
            context = context._replace(closer="")
        if hole.kind in ("reasoning", "text"):
            self._check_no_key_waits(state, context)
            step = self._then(step, codes.SETTLE, context)
        after = context.consumed()._replace(closer="", settled=context.settled and hole.kind == "skip")
        step.settings = {**hole.options, **({"reading": hole.reading} if hole.reading else {})}
        if hole.kind in nodes.RAW_HOLES:
            after = self._fill_raw(step, hole, context, after)
        elif hole.kind in _WORD_ROLES:
            after = self._fill_word(step, state, hole, context, after)
        elif context.keyed:
            self._fill_json(step, state, hole, context, codes.ARGUMENT)
            after = after._replace(keyed=False)
        elif hole.options.get("as", "arguments" if context.call == "named" else "") == "arguments":
            self._fill_json(step, state, hole, context, codes.ARGUMENTS)
            after = after._replace(call="" if context.call == "named" else "nameless")
        else:
            self._fill_json(step, state, hole, context, codes.STANDALONE)
            after = after._replace(call="")
        if is_closer:
            step.next = self._new(step.origin)
            step = step.next
            self._set(step, codes.CUT, context)
        step.next = self._step(state.successors[0], after)

    def _fill_raw(self, step: Step, hole: Hole, context: Context, after: Context) -> Context:
        after = after._replace(closer="empty")
        if hole.kind == "skip":
            self._set(step, codes.RAW, context)
            step.limit = int(hole.options.get("max", LONGEST_SKIP))
            return after
        if hole.kind == "value":
            self._set(step, codes.RAW, context)
            step.role = codes.ARGUMENT if context.keyed else codes.STANDALONE
            step.nests = hole.reading == "xml" or hole.options.get("escapes") == "cdata"
            return after._replace(keyed=False, call=context.call if context.keyed else "")
        self._set(step, codes.STREAM, context)
        step.role = codes.REASONING if hole.kind == "reasoning" else codes.CONTENT
        return after._replace(call="", follows_settled=False)

    def _fill_word(self, step: Step, state: State, hole: Hole, context: Context, after: Context) -> Context:
        if hole.kind != "id":
            self._check_no_key_waits(state, context)
        self._set(step, codes.GIVEN if "is" in hole.options else codes.WORD, context)
        step.role = _WORD_ROLES[hole.kind]
        step.strings = strings_of(hole.type)
        step.limit = LONGEST_NAME
        step.whole_word = context.fresh or context.closer == "empty"
        if step.op == codes.GIVEN:
            step.text = hole.options["is"]
        elif hole.kind == "key" and context.after_angle:
            step.text = "/"
        if hole.kind == "name":
            root = self._patterns[state.origin[0]].root
            step.announces = not any(_is_id(node) and node.at != hole.at for node in nodes.walk(root))  # type: ignore[union-attr]
            return after._replace(call="named")
        return after._replace(call=context.call or "nameless", keyed=True) if hole.kind == "key" else after

    def _fill_json(self, step: Step, state: State, hole: Hole, context: Context, role: int) -> None:
        self._set(step, codes.JSON, context)
        step.role = role
        step.settings = hole.options
        step.doubtful = context.fresh and not step.marked
        finds_calls = role == codes.STANDALONE and "as" not in hole.options
        if (state, finds_calls) not in self._shapes:
            self._shapes[state, finds_calls] = shape_of_hole(hole.type, finds_calls)
        step.shape = self._shapes[state, finds_calls]
        if hole.kind == "python":
            step.dialect = PythonScanner
        elif hole.options.keys() & {"quote", "keys"}:
            step.dialect = MarkedJsonScanner
            step.stops = CharSet(hole.options.get("quote", "")[:1])

    def _check_no_key_waits(self, state: State, context: Context) -> None:
        if context.keyed:
            raise self._fault("a key before this has no value", state.origin, "follow each @@key@@ with @@value@@")

    def _settles(self, state: State, context: Context) -> bool:
        """True where the pattern may end, and nothing that can still follow changes what has been captured."""
        if context.settled or context.looking or context.keyed or context.needs_marker or context.closer == "empty":
            return False
        return self._may_end(state) and all(_begins_anew(capture, context) for capture in _next_captures(state))

    def _may_end(self, state: State) -> bool:
        if state not in self._endings:
            reached = _reachable(state, ("choice", "loop", "marker", "marker-end"))
            self._endings[state] = any(other.kind == "end" for other in reached)
        return self._endings[state]

    def _in_optional_closer(self, state: State, context: Context) -> bool:
        if not context.settled or context.looking or context.closer:
            return False
        return not any(isinstance(other.node, Hole) or other.kind == "id" for other in _reachable(state, None))


def _is_start_anchor(state: State, context: Context) -> bool:
    return context.at_start and isinstance(state.node, nodes.Anchor) and not state.node.end


def _is_id(node: nodes.Node) -> bool:
    return (isinstance(node, Hole) and node.kind == "id") or (isinstance(node, nodes.Labelled) and node.label == "id")


def _is_capture(state: State) -> bool:
    return state.kind in ("id", "id-end") or (isinstance(state.node, Hole) and state.node.kind != "skip")


def _reachable(start: State, through: tuple[str, ...] | None, past_captures: bool = True) -> Iterator[State]:
    """The states that `start` leads to through states of these kinds, or of any; never into a look-ahead."""
    waiting, seen = [start], {start}
    while waiting:
        state = waiting.pop()
        yield state
        if (through is None or state.kind in through) and (past_captures or not _is_capture(state)):
            for successor in state.successors[:1] if state.kind in nodes.LOOK_AHEADS else state.successors:
                if successor not in seen:
                    seen.add(successor)
                    waiting.append(successor)


def _next_captures(state: State) -> Iterator[State]:
    return filter(_is_capture, _reachable(state, None, past_captures=False))


def _begins_anew(state: State, context: Context) -> bool:
    hole = state.node
    if not isinstance(hole, Hole) or context.call == "nameless":
        return False
    if hole.kind in ("json", "python"):
        return not context.call and hole.options.get("as") != "arguments"
    return hole.kind in ("name", "reasoning", "text")
