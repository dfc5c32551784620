"""Measure an idle matcher, memory over a long stream, and the time to start. Exits with 1 if a target is missed.

python benchmarks/footprint.py [--format NAME] [--megabytes N] [--rounds N]

Run it on an installed copy: a checkout has no prebuilt parser tables, and starts more slowly.
"""

import argparse
import gc
import os
import subprocess
import sys
import tempfile
import tracemalloc

from workloads import TOOLS, chunked, prose

import callsieve
from callsieve.engine.charset import COMPILED

MOST_IDLE_BYTES = 2000
MOST_GROWTH_BYTES = 1000
MOST_START_RATIO = 2
MATCHERS = 1000


def held_bytes():
    gc.collect()
    return tracemalloc.get_traced_memory()[0]


def idle_bytes(fmt, text, **options):
    def fed():
        matcher = fmt.matcher(tools=TOOLS, **options)
        for chunk in chunked(text):
            matcher.feed(chunk)
        return matcher

    matchers = [fed()] * MATCHERS  # the first also fills the format's caches
    tracemalloc.start()
    for index in range(MATCHERS):
        matchers[index] = fed()
    size = held_bytes()
    tracemalloc.stop()
    return size / MATCHERS


def growth_bytes(fmt, megabytes):
    """How far the peak over the whole stream passes the peak over its first megabyte."""
    chunks = chunked(prose(1_000_000))
    matcher = fmt.matcher(tools=TOOLS)
    tracemalloc.start()
    first = None
    for _ in range(megabytes):
        for chunk in chunks:
            matcher.feed(chunk)
        peak = tracemalloc.get_traced_memory()[1]
        first = first or peak
    tracemalloc.stop()
    return peak - first


def start_seconds(statements, rounds):
    """The best time of each statement, in fresh processes that take turns. The first round writes bytecode caches."""
    best = [float("inf")] * len(statements)
    with tempfile.TemporaryDirectory() as caches:
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": caches}
        for _ in range(rounds + 1):
            for index, statement in enumerate(statements):
                code = f"from time import perf_counter as now; start = now(); {statement}; print(now() - start)"
                printed = subprocess.check_output([sys.executable, "-c", code], env=environment)
                best[index] = min(best[index], float(printed))
    return best


def report(label, figure, most, unit):
    print(f"{label:58}{round(figure, 2):8g} {unit:6} at most {most}{'' if figure <= most else '  MISSED'}")
    return figure <= most


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--format", default="hermes")
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    fmt = callsieve.load(options.format)
    print(f"{'compiled' if COMPILED else 'plain Python'}, {options.format}, {len(TOOLS)} tools")
    words = prose(200)
    call = fmt.render(content=words, calls=[{"name": "write_file", "arguments": {"path": "a.txt", "content": words}}])
    sizes = {
        "new": idle_bytes(fmt, ""),
        "after prose": idle_bytes(fmt, words),
        "after a call": idle_bytes(fmt, call),
        "after a call, streaming arguments": idle_bytes(fmt, call, stream_arguments=True),
    }
    met = [report(f"a matcher, {state}", round(size), MOST_IDLE_BYTES, "bytes") for state, size in sizes.items()]
    growth = growth_bytes(fmt, options.megabytes)
    met.append(report(f"growth over {options.megabytes} MB of prose", growth, MOST_GROWTH_BYTES, "bytes"))
    ours, lark = start_seconds([f"import callsieve; callsieve.load({options.format!r})", "import lark"], options.rounds)
    label = f"import and load, {ours * 1000:.0f} ms, over lark's import, {lark * 1000:.0f} ms"
    met.append(report(label, ours / lark, MOST_START_RATIO, "times"))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
