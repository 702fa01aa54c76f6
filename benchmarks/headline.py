"""`make bench`: the reference workload on Headrace and its peers in alternating rounds, and the floor."""

import json
import statistics
import subprocess
from collections import defaultdict

from benchmarks import on_headrace, on_restate, suite, workload
from benchmarks.floor import floor
from benchmarks.suite import Figure, ratios
from tests.harness.servers import PostgresServer

SECONDS = 6


async def headrace(bench):
    async with on_headrace.running() as services:
        figures = await workload.measure(services.caller(), bench.seconds(SECONDS), services.meter)
        return figures | {f"{process.name} peak MiB": process.peak_mib() for process in services.processes}


async def restate(bench):
    async with on_restate.running(bench) as server:
        return await workload.measure(server.caller(), bench.seconds(SECONDS), server.meter)


async def dbos(bench):
    with PostgresServer() as postgres:
        program = [on_restate.PEERS_PYTHON, "-m", "benchmarks.dbos_app"]
        command = [*program, postgres.url(), str(bench.seconds(SECONDS))]
        return json.loads(subprocess.check_output(command, timeout=120))


ENGINES = {"Headrace": headrace, "Restate": restate, "DBOS": dbos}


async def rounds(bench):
    """Each engine starts each round from an empty database."""
    samples, errors = defaultdict(list), []
    for number in range(1, bench.options.rounds + 1):
        for engine in bench.options.engines:
            try:
                figures = await ENGINES[engine](bench)
            except Exception as error:
                errors.append(error)
                continue
            print(
                f"  Round {number}, {engine}: {figures['runs/s']:,.0f} runs/s, {figures['median ms']:.2f} ms"
            )
            for name, value in figures.items():
                samples[f"{engine} {name}"].append(value)
                yield Figure(f"{engine} {name}", samples[f"{engine} {name}"])
    for name, peer, bound in (
        ("runs/s", "Restate", {"at_least": 3}),
        ("median ms", "Restate", {"at_most": 0.7}),
        ("runs/s", "DBOS", {}),
        ("median ms", "DBOS", {}),
    ):
        if (ours := samples[f"Headrace {name}"]) and (theirs := samples[f"{peer} {name}"]):
            yield Figure(
                f"{name}, Headrace to {peer}", statistics.median(ours) / statistics.median(theirs), **bound
            )
    if errors:
        raise ExceptionGroup("some rounds failed", errors)


async def turns(bench):
    """Headrace and Restate both stay up, and take short turns. A machine whose speed drifts then slows both alike."""
    async with on_headrace.running() as ours, on_restate.running(bench) as theirs:
        callers = {"Headrace": ours.caller(), "Restate": theirs.caller()}
        for run in callers.values():
            await workload.keep_calling(run, 8, bench.seconds(1))
        for name, take, seconds, bound in (
            ("median ms", workload.latency, 0.5, {"at_most": 0.7}),
            ("runs/s", workload.rate, 2, {"at_least": 3}),
        ):
            taken = {engine: [] for engine in callers}
            for _ in range(15):
                for engine, run in callers.items():
                    taken[engine].append(await take(run, bench.seconds(seconds)))
            for engine, samples in taken.items():
                yield Figure(f"{engine} {name}", samples)
            yield Figure(f"{name}, Headrace to Restate", ratios(*taken.values()), **bound)


def add_options(parser):
    parser.add_argument("--rounds", type=int, default=5, help="of each engine")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES), help="in each round")
    on_restate.add_options(parser)


if __name__ == "__main__":
    suite.main("headline", __doc__, (rounds, turns, floor), add_options)
