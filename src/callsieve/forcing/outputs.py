"""A whole output: the matches that it may hold, and the text between them."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache

from callsieve.errors import ToolError, UsageError
from callsieve.forcing import heads
from callsieve.forcing.holes import Tool
from callsieve.forcing.patterns import PatternWriter, Place, items_of, surely_calls
from callsieve.forcing.terms import EMPTY, GAP, NOTHING, SPACES, Term, after, alt, optional, repeat, rule, seq
from callsieve.rendering import conventions
from callsieve.rendering.conventions import has_hole, writes_calls
from callsieve.syntax import nodes
from callsieve.syntax.nodes import WHITESPACE, Node, Pattern


class Outputs:
    """Matches come in four forms, by whether they may use `@^` and `@$`. A form is NOTHING where it adds nothing."""

    def __init__(
        self,
        patterns: tuple[Pattern, ...],
        names: list[str],
        tools: list[Tool],
        parallel: bool,
        special: Collection[str],
    ) -> None:
        """`names` are those of all the offered tools; `tools` may be called."""
        self._patterns = patterns
        self._names = names
        self._tools = tools
        self._parallel = parallel
        self._special = special
        self._writer = PatternWriter(tools, parallel)
        self._calling = sorted((pattern for pattern in patterns if writes_calls(pattern.root)), key=_is_frame)
        self._frames = [pattern.root for pattern in patterns if _is_frame(pattern)]
        self._written = self._preferred()
        self._calls = cache(self._make_calls)

    def required(self, opening: str) -> Term:
        self._check_tools()

        def calls(first: Term, only: Term) -> Term:
            later, last = self._calls(False, False), self._calls(False, True)
            if not self._parallel:
                return alt(seq(first, GAP), only)
            run = repeat(later, 1) if first is later else seq(first, repeat(later))
            return alt(seq(run, alt(GAP, last)), only)

        anywhere = rule("calls", calls(self._calls(False, False), self._calls(False, True)))
        leading = calls(self._calls(True, False), self._calls(True, True))
        reasoning = self._framed([root for root in self._frames if has_hole(root, "reasoning")], True, False)
        whole = alt(seq(optional(reasoning), anywhere), leading)
        in_text = seq(self._framed(self._frames, True, False), anywhere)
        return _continued(opening, whole, in_text) or whole

    def free(self, opening: str) -> Term:
        if self._tools:
            self._check_tools()
        banned = [head for pattern in self._calling for head in self._heads(pattern, False)]
        anchored = [head for pattern in self._calling for head in self._heads(pattern, True)]
        banned += [head for root in self._frames for head in heads.openers(root, ())]
        anchored = [head for head in anchored if not any(other in head for other in banned)]
        text = heads.free_text(banned)
        leading_text = heads.free_text(banned, beginning=seq(SPACES, heads.spelled(anchored))) if anchored else text
        unfilled = self._frames + self._markup(banned)

        def calls(at_start: bool, at_end: bool) -> Term:
            return self._calls(at_start, at_end) if self._tools else NOTHING

        def others(at_start: bool, at_end: bool) -> Term:
            roots = [root for root in unfilled if not at_start or _has_anchor(root, False)]
            return rule("markup", self._framed(roots, at_start, at_end))

        other, last_other, call = others(False, False), others(False, True), calls(False, False)
        last = alt(last_other, calls(False, True))
        if self._parallel:
            before_call = after_call = rule("rest", seq(repeat(seq(text, alt(call, other))), text, optional(last)))
        else:
            asides = repeat(seq(text, other))
            after_call = rule("rest", seq(asides, text, optional(last_other)))
            before_call = rule("rest", seq(asides, text, alt(EMPTY, last, seq(call, after_call))))
        first, only = others(True, False), alt(others(True, True), calls(True, True))
        anchored_call = seq(calls(True, False), after_call)
        matched = alt(seq(call, after_call), seq(other, before_call), last)
        if opening and (continued := _continued(opening, alt(seq(first, before_call), anchored_call, only, matched))):
            return continued
        if not anchored:
            return alt(seq(optional(first), before_call), anchored_call, only)
        return alt(seq(first, before_call), anchored_call, only, seq(leading_text, optional(matched)))

    def _preferred(self) -> list[Pattern]:
        """The first call pattern, and each later one whose markers are all its own.

        Free text cannot hold those markers, so without their patterns a model that uses them could not call at all.
        """
        chosen: list[Pattern] = []
        seen: set[str] = set()
        for pattern in self._calling:
            found = heads.openers(pattern.root, self._names, at_start=True)
            is_apart = not any(head.startswith(other) or other.startswith(head) for head in found for other in seen)
            if not chosen or (all(found.values()) and is_apart):
                chosen.append(pattern)
            seen.update(found)
        return chosen

    def _heads(self, pattern: Pattern, at_start: bool) -> list[str]:
        found = heads.openers(pattern.root, self._names, at_start=at_start)
        last = items_of(pattern.root)[-1]
        if pattern not in self._written and not any(found.values()) and isinstance(last, nodes.Literal):
            closers = [head for head, marked in heads.openers(last, ()).items() if marked]
            return closers or list(found)  # barring a closer is enough, and costs less than barring every name
        return list(found)

    def _markup(self, banned: list[str]) -> list[Node]:
        """The markup that is only dropped, where free text cannot hold it and it does not open a call."""
        is_barred = heads.finder([*banned, *self._special]).search
        opening_calls = [head for pattern in self._calling for head in heads.closers((pattern.root,))]
        found = []
        for root in (pattern.root for pattern in self._patterns if not any(conventions.holes(pattern.root))):
            for option in root.options if isinstance(root, nodes.Choice) else (root,):
                spellings = heads.closers((option,))
                opens_call = not _has_anchor(option, True) and any(each in opening_calls for each in spellings)
                if any(map(is_barred, spellings)) and not opens_call:
                    found.append(option)
        return found

    def _framed(self, roots: list[Node], at_start: bool, at_end: bool) -> Term:
        place = Place(at_start=at_start, at_end=at_end, calls="none")
        roots = [root for root in roots if not at_end or _has_anchor(root, True) or any(conventions.holes(root))]
        return alt(*(self._writer.write(items_of(root), place) for root in roots))

    def _make_calls(self, at_start: bool, at_end: bool) -> Term:
        patterns = [
            pattern
            for pattern in self._written
            if (not at_start or _has_anchor(pattern.root, False)) and (not at_end or _may_need_end(pattern.root))
        ]
        return rule("calls", alt(*(self._section(pattern, at_start, at_end) for pattern in patterns)))

    def _section(self, pattern: Pattern, at_start: bool, at_end: bool) -> Term:
        opener, closer = conventions.section_wrappers(pattern)
        items = tuple(item for item in items_of(pattern.root) if item is not opener and item is not closer)
        ahead = (closer,) if closer else ()
        call = self._writer.write(items, Place(ahead, at_start=at_start and not opener, at_end=at_end))
        if self._parallel and (opener or closer):
            earlier = self._writer.write(items, Place(ahead)) if at_start or at_end else call
            call = repeat(call, 1) if earlier is call else seq(repeat(earlier), call)
        begin = self._writer.write(items_of(opener.body), Place(items, at_start=at_start)) if opener else EMPTY
        end = self._writer.write(items_of(closer.body), Place(at_end=at_end)) if closer else EMPTY
        return seq(begin, call, end)

    def _check_tools(self) -> None:
        if not self._calling:
            raise UsageError("this format cannot call a tool: none of its patterns makes a call")
        forms = [self._calls(at_start, at_end) for at_start in (False, True) for at_end in (False, True)]
        for name, _, _ in self._tools:
            if name not in self._writer.written:
                raise ToolError(f"tool {name!r}: this format cannot write its name, or one of its required arguments")
        if alt(*forms) is NOTHING:
            raise UsageError("no grammar can be made for this format's first call pattern")


def _is_frame(pattern: Pattern) -> bool:
    """It holds reasoning or text, and need not hold a call."""
    return has_hole(pattern.root, "reasoning", "text") and not surely_calls(pattern.root)


def _has_anchor(node: Node, end: bool) -> bool:
    if isinstance(node, nodes.Anchor):
        return node.end == end
    return not conventions.is_look_ahead(node) and any(_has_anchor(child, end) for child in nodes.children(node))


def _may_need_end(node: Node) -> bool:
    """A raw hole with no closer runs to the end of the output."""
    last = items_of(node)[-1:]
    if isinstance(node, nodes.Hole):
        return node.kind in nodes.RAW_HOLES
    inner = last if isinstance(node, nodes.Sequence) else nodes.children(node)
    return _has_anchor(node, True) or (not conventions.is_look_ahead(node) and any(map(_may_need_end, inner)))


def _continued(opening: str, *candidates: Term) -> Term | None:
    """The rest of the first candidate that can begin as the prompt ends. Whitespace counts only where it is asked for."""
    for term in candidates if opening else ():
        for char in opening:
            rest = after(term, char)
            if rest is NOTHING and char not in WHITESPACE:
                rest = alt(*(after(after(term, blank), char) for blank in " \n"))
            term = term if rest is NOTHING and char in WHITESPACE else rest
        if term is not NOTHING:
            return term
    return None
