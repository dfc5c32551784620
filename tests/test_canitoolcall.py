"""The public suite canitoolcall, from its installed package, and the score that the docs give for it."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def outcomes():
    return runpy.run_path(str(ROOT / "benchmarks" / "conformance.py"))["outcomes"]()


def test_no_fixture_fails(outcomes):
    assert {status: found for status, found in outcomes.items() if status not in ("pass", "soft_pass")} == {}


def test_docs_give_the_measured_score(outcomes):
    passed, soft = len(outcomes["pass"]), len(outcomes["soft_pass"])
    row = f"| callsieve | {sum(map(len, outcomes.values()))} | {passed} | {soft} | 0 |"
    assert row in (ROOT / "docs" / "formats.md").read_text("utf-8")
