"""`make bench`: the reference workload on Headrace and on Restate, in alternating rounds."""

import argparse
import json
import statistics
from pathlib import Path

from benchmarks import on_headrace, on_restate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("restate_server")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--json", type=Path, default=Path(".bench/headline.json"))
    options = parser.parse_args()

    rounds = {"Headrace": [], "Restate": []}
    for number in range(1, options.rounds + 1):
        print(f"Round {number} of {options.rounds}", flush=True)
        rounds["Headrace"].append(on_headrace.measure())
        rounds["Restate"].append(on_restate.measure(options.restate_server))
    options.json.parent.mkdir(parents=True, exist_ok=True)
    options.json.write_text(json.dumps(rounds, indent=2))

    print(f"\n{'median (least to most)':24}{'Headrace':30}{'Restate':30}ratio")
    for figure in rounds["Headrace"][0]:
        ours, theirs = (
            [result[figure] for result in results if figure in result] for results in rounds.values()
        )
        ratio = f"{statistics.median(ours) / statistics.median(theirs):.2f}" if theirs else ""
        print(f"{figure:24}{spread(ours):30}{spread(theirs):30}{ratio}")


def spread(values):
    if not values:
        return ""
    digits = 2 if max(values) < 50 else 0
    return "{1:,.{0}f} ({2:,.{0}f} to {3:,.{0}f})".format(
        digits, statistics.median(values), min(values), max(values)
    )


if __name__ == "__main__":
    main()
