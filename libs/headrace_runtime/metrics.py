"""Prometheus metrics. Counting is one operation on a dict; gauges are read only when someone asks."""

import asyncio
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily

from headrace.errors import Unavailable
from headrace_runtime.logs import log

Labels = tuple[str, ...]
Read = Callable[[], Awaitable[list[Metric]]]

_READS = web.AppKey("metrics", list[Read])
# Not the default registry, which belongs to the steps that a worker runs.
_COLLECTORS: list[Callable[[], Iterable[Metric]]] = [ProcessCollector(registry=None).collect]
_BOUNDS = (0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0, 600.0)
# Well within the ten seconds that Prometheus gives a scrape.
_PATIENCE = 3


class Counter:
    """Add to `by[labels]`. The library's own counter takes a lock and checks its labels each time."""

    def __init__(self, name: str, help: str, *labels: str) -> None:
        self._name, self._help, self._labels = name, help, labels
        self.by: defaultdict[Labels, int] = defaultdict(int)
        _COLLECTORS.append(self._collect)

    def start_at_zero(self, *values: str) -> defaultdict[Labels, int]:
        """For one label whose values are known. Prometheus sees no increase in a series that begins above zero."""
        self.by.update({(value,): 0 for value in values})
        return self.by

    def _collect(self) -> Iterable[Metric]:
        family = CounterMetricFamily(self._name, self._help, labels=self._labels)
        for labels, count in self.by.copy().items():
            family.add_metric(labels, count)
        return [family]


class Histogram:
    """Of seconds."""

    def __init__(self, name: str, help: str, *labels: str) -> None:
        self._name, self._help, self._labels = name, help, labels
        # A count for each bound, one for what is beyond them, and the sum.
        self._by: defaultdict[Labels, list[float]] = defaultdict(lambda: [0] * (len(_BOUNDS) + 2))
        _COLLECTORS.append(self._collect)

    def observe(self, seconds: float, labels: Labels = ()) -> None:
        cells = self._by[labels]
        cells[bisect_left(_BOUNDS, seconds)] += 1
        cells[-1] += seconds

    def _collect(self) -> Iterable[Metric]:
        family = HistogramMetricFamily(self._name, self._help, labels=self._labels)
        for labels, (*counts, total) in self._by.copy().items():
            buckets = zip([*map(str, _BOUNDS), "+Inf"], accumulate(counts), strict=True)
            family.add_metric(labels, list(buckets), total)
        return [family]


COMMITS = Histogram("headrace_commit_seconds", "How long each batch took to decide and store.", "service")


def gauge(name: str, help: str, values: Mapping[Labels, float] | float, labels: Sequence[str] = ()) -> Metric:
    family = GaugeMetricFamily(name, help, labels=labels)
    for key, value in values.items() if isinstance(values, Mapping) else [((), values)]:
        family.add_metric(key, value)
    return family


def connected(service: str, **peers: bool) -> Metric:
    values: dict[Labels, float] = {(service, peer): up for peer, up in peers.items()}
    return gauge("headrace_connected", "Whether a service reaches what it needs.", values, ["service", "to"])


class Sparing:
    """Gauges from the database. A reading serves every scrape for twenty times as long as it took."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._reading: asyncio.Task[list[Metric]] | None = None
        self._fresh_until = 0.0

    async def read(self) -> list[Metric]:
        """Nothing while the database does not answer: the other metrics are then needed most."""
        if self._reading is None or (self._reading.done() and time.monotonic() > self._fresh_until):
            self._reading = asyncio.create_task(self._timed())
        done, _ = await asyncio.wait([self._reading], timeout=_PATIENCE)
        return done.pop().result() if done else []

    async def _timed(self) -> list[Metric]:
        began = time.monotonic()
        try:
            gauges = await self._read()
        except Unavailable:
            return []
        except Exception:
            log.exception("metrics could not be read from the database")
            return []
        # The limit keeps a reading that sat through an outage from being served for hours.
        self._fresh_until = time.monotonic() + min(20 * (time.monotonic() - began), 120)
        return gauges


def serve(app: web.Application, *reads: Read) -> None:
    """Add a service's gauges to the page."""
    app.setdefault(_READS, []).extend(reads)


class _Page(NamedTuple):
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


async def page(request: web.Request) -> web.Response:
    readings = await asyncio.gather(*(read() for read in request.app.get(_READS, ())))
    families: dict[str, Metric] = {}
    # Services that share a process may each have samples of one metric.
    for some in (*readings, *(collect() for collect in _COLLECTORS)):
        for family in some:
            if family.samples:
                merged = families.setdefault(
                    family.name, Metric(family.name, family.documentation, family.type)
                )
                merged.samples += family.samples
    body = generate_latest(_Page(families.values()))
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})
