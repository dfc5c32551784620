"""Time callsieve, compiled and plain, beside whichever of transformers, vLLM and SGLang are installed.

python benchmarks/speed.py [--formats hermes ...] [--peers transformers ...] [--rounds N] [--chart FILE.svg]

The contenders take turns within each round, and each keeps its best time. A wrong answer is reported, not timed.
"""

import argparse
import gc
import platform
import signal
import time
from importlib.metadata import version
from importlib.util import find_spec

from contenders import PEERS, callsieve_from, plain_python_callsieve
from workloads import PROMPTS, chunked, workloads

import callsieve
from callsieve.engine.charset import COMPILED

SAMPLE_SECONDS = 0.002  # short, so that some samples escape the machine's other work
SLOW_SECONDS = 0.5  # a run this long is not repeated
MOST_SECONDS = 20


def give_up(*_):
    raise KeyboardInterrupt  # the peers swallow every Exception


def first_run(run, given, workload):
    """Seconds, or why there is no figure."""
    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        start = time.perf_counter()
        answer = run(given)
        seconds = time.perf_counter() - start
        content, calls = answer()
    except KeyboardInterrupt:
        if signal.getitimer(signal.ITIMER_VIRTUAL)[0]:
            raise
        return f"over {MOST_SECONDS} s"
    except ValueError:
        return "wrong"
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return seconds if (content.strip(), calls) == (workload.content, workload.calls) else "wrong"


def race(runs, given, workload, rounds):
    best = {name: first_run(run, given, workload) for name, run in runs.items()}
    for _ in range(rounds):
        for name, run in runs.items():
            if isinstance(best[name], float) and best[name] < SLOW_SECONDS:
                repeats = max(1, int(SAMPLE_SECONDS / max(best[name], 1e-6)))
                start = time.perf_counter()
                for _ in range(repeats):
                    run(given)
                best[name] = min(best[name], (time.perf_counter() - start) / repeats)
    return best


def print_table(title, columns, scale):
    """`columns` maps each workload to its contenders' seconds, and `scale` to the figure for one second."""
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in next(iter(columns.values())):
        cells = []
        for workload, times in columns.items():
            seconds, base = times[name], times.get("transformers")
            cell = (
                seconds
                if isinstance(seconds, str)
                else f"{seconds * scale[workload]:,.{seconds * scale[workload] < 100:d}f}"
            )
            if name.startswith("callsieve") and isinstance(base, float) and isinstance(seconds, float):
                cell += f" ({base / seconds:.1f}×)"
            cells.append(cell)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def draw(columns, scale, path):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "callsieve", "font.size": 9})
    figure, axes = plt.subplots(1, len(columns), figsize=(9, 2.1), sharey=True, sharex=True, layout="constrained")
    for axis, (workload, times) in zip(axes, columns.items(), strict=True):
        names = [name for name in times if "arguments" not in name]
        figures = [times[name] * scale[workload] if isinstance(times[name], float) else 0 for name in names]
        bars = axis.barh(names, figures, color=["#1f77b4" if "callsieve" in name else "#aaaaaa" for name in names])
        axis.bar_label(bars, [f"{figure:,.0f}" if figure else "" for figure in figures], padding=2)
        for row, name in enumerate(names):
            if not figures[row]:
                axis.text(40, row, times[name], va="center")
        axis.set(title=workload, xscale="log", xlim=(30, 3e8), ylim=(len(names) - 0.4, -0.6), xticks=[1e2, 1e4, 1e6])
        axis.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("nanoseconds per 4-character chunk, logarithmic; less is better", fontsize=9)
    figure.savefig(path, metadata={"Date": None})


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--formats", nargs="+", choices=PROMPTS, default=list(PROMPTS))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=[name for name in PEERS if find_spec(name)])
    parser.add_argument("--rounds", type=int, default=40)
    parser.add_argument("--chart", help="draw the first table into this file, with matplotlib")
    arguments = parser.parse_args()
    builds = {"compiled": callsieve, "plain": plain_python_callsieve()} if COMPILED else {"plain": callsieve}
    contenders = {f"callsieve, {build}": callsieve_from(package) for build, package in builds.items()}
    contenders |= {f"callsieve, {build}, streamed arguments": callsieve_from(builds[build], True) for build in builds}
    contenders |= {name: PEERS[name] for name in arguments.peers}
    print(", ".join([f"Python {platform.python_version()}", *(f"{name} {version(name)}" for name in arguments.peers)]))
    for format_name in arguments.formats:
        drivers = {name: driver for name, contender in contenders.items() if (driver := contender(format_name))}
        gc.freeze()  # or each collection walks all of torch
        streams = {name: driver[0] for name, driver in drivers.items()}
        wholes = {name: driver[1] for name, driver in drivers.items() if "arguments" not in name}
        loads = list(workloads(format_name))
        streamed = {load.name: race(streams, chunked(load.text), load, arguments.rounds) for load in loads}
        per_chunk = {load.name: 1e9 / len(chunked(load.text)) for load in loads}
        print_table(f"`{format_name}`, ns per chunk", streamed, per_chunk)
        whole = {load.name: race(wholes, load.text, load, arguments.rounds) for load in loads}
        print_table(f"`{format_name}`, whole text, µs", whole, dict.fromkeys(whole, 1e6))
        if arguments.chart and format_name == arguments.formats[0]:
            draw(streamed, per_chunk, arguments.chart)


if __name__ == "__main__":
    main()
