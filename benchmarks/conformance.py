"""Score callsieve on the public suite canitoolcall, by the suite's own checks.

python benchmarks/conformance.py
"""

from __future__ import annotations

from collections import Counter, defaultdict

from canitoolcall.checks import case_status, run_checks
from canitoolcall.chunking import DEFAULT_STRATEGIES, split
from canitoolcall.fixtures import Family, Fixture, load_families, load_fixtures
from canitoolcall.results import Observation, ParsedToolCall, ParseResult

import callsieve


def replay(fixture: Fixture, family: Family, chunks: list[str]) -> ParseResult:
    """Parse as a user would: the format comes from the model's id, and nothing says that an output was cut off."""
    prompt = fixture.generation_prompt
    if prompt is None:
        prompt = next(m.default_generation_prompt for m in family.reference_models if m.repo in fixture.models)
    matcher = callsieve.load(fixture.models[0]).matcher(tools=list(fixture.tools), prompt=prompt or "")
    events = [event for chunk in chunks for event in matcher.feed(chunk)] + list(matcher.finish())
    return ParseResult(
        content="".join(event.text for event in events if isinstance(event, callsieve.Text)),
        reasoning_content="".join(event.text for event in events if isinstance(event, callsieve.Reasoning)),
        tool_calls=tuple(ParsedToolCall(e.name, e.arguments_json) for e in events if isinstance(e, callsieve.Call)),
    )


def judge(fixture: Fixture, family: Family) -> tuple[str, str]:
    """The fixture's status and its reasons. Chunks are groups of characters, so they split markers too."""
    streams = {
        strategy.id: replay(fixture, family, ["".join(group) for group in split(fixture.raw_output, strategy)])
        for strategy in DEFAULT_STRATEGIES
        if strategy.kind != "special"  # needs a tokenizer
    }
    rows = run_checks(fixture, family, Observation(replay(fixture, family, [fixture.raw_output]), streams))
    return case_status(rows).value, "; ".join(dict.fromkeys(row.detail for row in rows if row.detail))


def outcomes() -> dict[str, dict[str, str]]:
    """For each status, the reasons of each fixture that has it."""
    families = load_families()
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for fixture in load_fixtures():
        status, reasons = judge(fixture, families[fixture.family])
        found[status][fixture.id] = reasons
    return dict(found)


def main() -> None:
    score: Counter[str] = Counter()
    for status, fixtures in outcomes().items():
        score[status] = len(fixtures)
        if status != "pass":
            for name, reasons in fixtures.items():
                print(f"{status}  {name}: {reasons}")
    failed = score.total() - score["pass"] - score["soft_pass"]
    print(f"{score.total()} fixtures: {score['pass']} pass, {score['soft_pass']} soft pass, {failed} fail")


if __name__ == "__main__":
    main()
