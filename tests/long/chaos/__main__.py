"""Run mixed workflows under faults and check the record; first, see the checker catch a broken fence."""

import argparse
import pickle
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.long.chaos import plan, report, rules
from tests.long.chaos.run import gather_evidence
from tests.long.chaos.workflows import LEASE_SECONDS


def catches_a_broken_fence(folder, seed):
    print("With the fence broken on purpose, a stale result must be caught.")
    # A worker that is cut off finishes its steps, and reports once others have taken them over.
    faults = [plan.Fault("cut", link, LEASE_SECONDS + 2) for link in plan.WORKER_LINKS]
    orders = plan.orders(seed, 300, {"slow": plan.MIX["slow"]})
    evidence = gather_evidence(folder, seed, orders, faults, "tests.long.chaos.unfenced")
    stale = list(rules.no_stale_result_is_recorded(evidence))
    print(f"Caught {len(stale)} stale results, such as: {stale[0]}\n" if stale else "None was caught.")
    return bool(stale)


def keeps_its_promises(folder, seed, deliveries, count):
    print(f"Seed {seed}: {deliveries:,} deliveries and {count} faults.")
    faults = plan.faults(seed, count)
    evidence = gather_evidence(folder, seed, plan.orders(seed, deliveries), faults)
    report.describe(evidence, faults)
    report.judge(breaches := rules.check(evidence))
    if broken := any(breaches.values()):
        (folder / "evidence.pickle").write_bytes(pickle.dumps(evidence))
    return not broken


def passes(trial, *arguments):
    folder = Path(tempfile.mkdtemp(prefix="headrace-chaos-"))
    passed = False
    try:
        passed = trial(folder, *arguments)
    finally:
        if passed:
            shutil.rmtree(folder)
        else:
            print(f"Failed. The logs and journals are in {folder}")
    return passed


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.long.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="chooses the deliveries and the faults")
    parser.add_argument("--deliveries", type=int, default=100_000)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--only", choices=["fence", "run"], help="leave out the other part")
    options = parser.parse_args()
    if options.deliveries < 1 or options.faults < 0:
        parser.error("give at least one delivery, and no fewer than zero faults")
    # So that the servers are stopped on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    fence = options.only == "run" or passes(catches_a_broken_fence, options.seed)
    run = options.only == "fence" or passes(
        keeps_its_promises, options.seed, options.deliveries, options.faults
    )
    sys.exit(not (fence and run))


main()
