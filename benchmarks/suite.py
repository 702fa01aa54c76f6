"""Takes named measures, prints their figures, and keeps them in a JSON file under .bench.

A measure is an async generator that is given a `Bench` and yields `Figure`s. Each figure is written as it
comes, in place of that measure's earlier results, so a failure loses nothing else.
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import time
import traceback
from contextlib import ExitStack, aclosing
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import uvloop


class Figure(NamedTuple):
    name: str
    value: float | list[float]
    """A list stands for its median."""
    at_least: float | None = None
    at_most: float | None = None

    def record(self):
        record = {"value": self.value}
        if isinstance(self.value, list):
            record = {"value": statistics.median(self.value), "samples": list(self.value)}
        if self.at_least is not None:
            record |= {"required": f"at least {self.at_least:,}", "met": record["value"] >= self.at_least}
        if self.at_most is not None:
            record |= {"required": f"at most {self.at_most:,}", "met": record["value"] <= self.at_most}
        return record


def ratios(ones, others):
    """Of samples that were taken in turns."""
    return [one / other for one, other in zip(ones, others, strict=True)]


class Bench(ExitStack):
    """The options, and what measures share until the program ends."""

    def __init__(self, options):
        super().__init__()
        self.options, self.shared = options, {}

    def count(self, full):
        return max(2, round(full * self.options.scale))

    def seconds(self, full):
        return max(0.2, full * self.options.scale)


def main(title, description, measures, add_options=None):
    by_name = {measure.__name__: measure for measure in measures}
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=f"only these, of: {' '.join(by_name)}")
    parser.add_argument("--skip", nargs="+", default=[], metavar="NAME", help="all but these")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies counts and durations")
    parser.add_argument("--patience", type=float, default=900, help="seconds until a measure is given up")
    parser.add_argument("--json", type=Path, default=Path(f".bench/{title}.json"), help="for the results")
    parser.add_argument("--show", action="store_true", help="print the stored results and measure nothing")
    if add_options:
        add_options(parser)
    options = parser.parse_args()
    if unknown := {*options.names, *options.skip} - by_name.keys():
        parser.error(f"there is no measure named {min(unknown)}; choose from {', '.join(by_name)}")
    if options.scale <= 0:
        parser.error(f"--scale is {options.scale}; give a number above 0")

    failed = []
    with Bench(options) as bench:
        for name in options.names or by_name:
            if name in options.skip:
                continue
            print(f"\n{name}", flush=True)
            if not options.show:
                uvloop.run(_take(by_name[name], bench))
            if result := _stored(options.json).get(name):
                _print(result)
                failed += [name] if result["error"] else []
    sys.exit(f"\nFailed: {', '.join(failed)}" if failed else 0)


async def _take(measure, bench):
    options, began = bench.options, time.perf_counter()
    commit = subprocess.run(["git", "describe", "--always", "--dirty"], capture_output=True, text=True)
    ignored = ("names", "skip", "patience", "json", "show")
    result = {name: value for name, value in vars(options).items() if name not in ignored} | {
        "at": datetime.now(UTC).isoformat(timespec="seconds"),
        "commit": commit.stdout.strip(),
        "error": "it did not finish",
        "figures": {},
    }

    ticks = _ticks()

    def save():
        spent = [after - before for before, after in zip(ticks, _ticks(), strict=True)]
        result["stolen"] = spent[-1] / (sum(spent) or 1)
        result["seconds"] = time.perf_counter() - began
        options.json.parent.mkdir(parents=True, exist_ok=True)
        draft = options.json.with_suffix(".draft")
        draft.write_text(json.dumps(_stored(options.json) | {measure.__name__: result}, indent=2))
        draft.replace(options.json)

    try:
        async with asyncio.timeout(options.patience), aclosing(measure(bench)) as figures:
            async for figure in figures:
                result["figures"][figure.name] = figure.record()
                save()
        result["error"] = None
    except Exception as error:
        traceback.print_exc()
        result["error"] = f"{error!r:.500}"
    save()


def _ticks():
    """The machine's CPU time by kind. The last is what a hypervisor gave to others."""
    return [int(count) for count in Path("/proc/stat").read_text().split()[1:9]]


def _stored(path):
    return json.loads(path.read_text()) if path.exists() else {}


def _print(result):
    for name, figure in result["figures"].items():
        samples = figure.get("samples", [])
        spread = f"({number(min(samples))} to {number(max(samples))})" if len(samples) > 1 else ""
        verdict = {True: "met", False: "NOT MET", None: ""}[figure.get("met")]
        row = f"  {name:62}{number(figure['value']):>10} {spread:22}{figure.get('required', ''):16}{verdict}"
        print(row.rstrip())
    if result["error"]:
        print(f"  FAILED: {result['error']}")
    print(
        f"  Took {result['seconds']:.0f} s at scale {result['scale']:g}, on {result['commit']}, "
        f"with {result['stolen']:.0%} of the CPU time stolen.",
        flush=True,
    )


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 or isinstance(value, int) else f"{value:.3g}"
