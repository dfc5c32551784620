"""`callsieve grammar`."""

from __future__ import annotations

import argparse
import json
import re
from typing import Any

from callsieve.cli import options
from callsieve.errors import UsageError
from callsieve.forcing import WRITERS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_format(parser)
    options.add_tools(parser, required=True)
    about = "auto (the default), required, none, a tool's name, or OpenAI's tool_choice object"
    parser.add_argument("--choice", default="auto", help=about)
    about = "lark (the default) for llguidance, gbnf for llama.cpp, structural-tag for xgrammar"
    parser.add_argument("--syntax", choices=WRITERS, default="lark", help=about)
    parser.add_argument("--no-parallel", dest="parallel", action="store_false", help="allow one call at most")
    about = "a marker that is a special token in the model's vocabulary; repeat it for several"
    parser.add_argument("--special-token", action="append", default=[], metavar="MARKER[=ID]", help=about)
    options.add_prompt(parser)


def run(arguments: argparse.Namespace) -> int:
    grammar = options.chosen_format(arguments).grammar(
        options.chosen_tools(arguments) or [],
        choice=_choice(arguments.choice),
        syntax=arguments.syntax,
        parallel=arguments.parallel,
        special_tokens=dict(map(_special_token, arguments.special_token)),
        prompt=arguments.prompt,
    )
    print(grammar.rstrip("\n"))
    return 0


def _choice(given: str) -> Any:
    try:
        return json.loads(given) if given.startswith("{") else given
    except ValueError as error:
        raise UsageError(f"--choice is not valid JSON: {error}") from None


def _special_token(given: str) -> tuple[str, int | None]:
    numbered = re.fullmatch(r"(.+)=([0-9]{1,9})", given)
    return (numbered[1], int(numbered[2])) if numbered else (given, None)
