"""What a seed stands for: the deliveries and the faults, in order. How they interleave is up to the machine."""

import random
from typing import NamedTuple

from tests.long.chaos.workflows import LEASE_SECONDS

INTAKES = ("intake-1", "intake-2")
SCHEDULERS = ("scheduler-1", "scheduler-2", "scheduler-3")
WORKERS = ("worker-1", "worker-2", "worker-3")
SERVICES = (*INTAKES, *SCHEDULERS, *WORKERS, "retention")
DATABASE_LINKS = tuple(f"{name} to postgres" for name in (*INTAKES, *SCHEDULERS, "retention"))
NATS_LINKS = tuple(f"{name} to nats" for name in (*INTAKES, *SCHEDULERS))
WORKER_LINKS = tuple(f"{name} to schedulers" for name in WORKERS)
CALLER_LINKS = (*(f"senders to {name}" for name in INTAKES), "callers to schedulers")

MIX = {
    "plain": (59, [""]),
    "slow": (6, [""]),
    "flaky": (5, ["raise", "raise", "rerun", "rerun", "hang"]),
    "delayed": (5, ["", "at"]),
    "approval": (4, ["resume", "resume", "cancel", "resume cancel", "expire"]),
    "invoice": (2, [""]),
    "held": (5, [""]),
    "fan": (3, [""]),
    "parent": (2, [""]),
    "saga": (2, [""]),
    "narrow_step": (2, [""]),
    "narrow_flow": (1, [""]),
    "metered": (1, [""]),
    "steered": (
        3,
        ["cancel", "fail", "cancel retry", "fail retry", "pause unpause", "cancel restart", "skip"],
    ),
}
"""For each workflow, its share of the deliveries and its scripts. Those with limits must be able to keep up."""

FAULTS = [
    (10, "kill", SCHEDULERS),
    (8, "freeze", SCHEDULERS),
    (3, "restart", SCHEDULERS),
    (7, "kill", WORKERS),
    (6, "freeze", WORKERS),
    (3, "restart", WORKERS),
    (5, "kill", INTAKES),
    (3, "freeze", INTAKES),
    (2, "restart", INTAKES),
    *((1, kind, ["retention"]) for kind in ("kill", "freeze", "restart")),
    (4, "crash", ["postgres"]),
    (2, "shut down", ["postgres"]),
    (2, "freeze", ["postgres"]),
    (3, "crash", ["nats"]),
    (2, "freeze", ["nats"]),
    (5, "lose answers", DATABASE_LINKS),
    (2, "strand", DATABASE_LINKS),
    (2, "strand", (*NATS_LINKS, *WORKER_LINKS, *CALLER_LINKS)),
    *(
        (weight, kind, links)
        for weight, links in ((4, DATABASE_LINKS), (1, NATS_LINKS), (3, WORKER_LINKS), (2, CALLER_LINKS))
        for kind in ("cut", "black-hole", "slow")
    ),
]
"""Weight, kind and targets."""


class Order(NamedTuple):
    """A delivery to make. Its number is its key."""

    n: int
    source: str
    script: str = ""
    group: int = 0
    """Its key at a concurrency limit."""

    @property
    def body(self):
        pays = {"pays": self.n - 1} if self.source == "payment" else {}
        return {"n": self.n, "script": self.script, "group": self.group, **pays}


class Fault(NamedTuple):
    kind: str
    target: str
    seconds: float


def orders(seed, count, mix=MIX):
    """Each invoice is followed by its payment."""
    chance, made = random.Random(f"{seed} orders"), []
    for n, source in enumerate(chance.choices(list(mix), [share for share, _ in mix.values()], k=count)):
        if made and made[-1].source == "invoice":
            made.append(Order(n, "payment"))
        elif source == "invoice" and n == count - 1:
            made.append(Order(n, "plain"))
        else:
            made.append(Order(n, source, chance.choice(mix[source][1]), chance.randrange(4)))
    return made


def faults(seed, count):
    """Dealt from shuffled decks, so that a full run has every kind."""
    chance, made = random.Random(f"{seed} faults"), []
    deck = [(kind, targets) for weight, kind, targets in FAULTS for _ in range(weight)]
    while len(made) < count:
        for kind, targets in chance.sample(deck, len(deck)):
            # A second fault at one target waits for the first, and holds up the deliveries.
            recent = {fault.target for fault in made[-4:]}
            target = chance.choice([each for each in targets if each not in recent] or targets)
            # Shorter than a lease, longer than one, and now and then past the ten seconds that a lock is kept.
            seconds = chance.choices([0.5, 2, LEASE_SECONDS + 2, 12], [3, 3, 3, target != "postgres"])[0]
            made.append(Fault(kind, target, round(seconds * chance.uniform(0.9, 1.2), 1)))
    return made[:count]
