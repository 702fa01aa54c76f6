"""The names of queues.

A deployment has one for each step, and one for starts. Queues take turns, so test runs, released
backlogs and the like get lanes of their own: then none waits behind other work, nor makes it wait.
"""

from functools import lru_cache

POOLS = "@"
"""In place of a deployment. Delegated tasks queue under it, with their pool in place of a step."""

TEST = "#test"
RELEASED = "#released"
# Tasks that have lost two workers.
APART = "#apart"
# Starts that ignore the switch.
CHILD = "#child"
# Starts that have passed their workflow's limits.
ADMITTED = "#admitted"
# Starts that wait at such a limit. No worker is served from it: it lets switching off find them.
BLOCKED = "#blocked"


def queue_of(deployment: str, step: str = "", lane: str = "") -> str:
    return f"{deployment}/{step}{lane}"


@lru_cache(4096)
def parts_of(queue: str) -> tuple[str, str]:
    """Its deployment and step."""
    deployment, _, rest = queue.partition("/")
    return deployment, rest.partition("#")[0]


def switched_queues(deployment: str) -> list[str]:
    """The queues that a deployment's switch applies to."""
    return [queue_of(deployment, lane=lane) for lane in ("", RELEASED, ADMITTED, BLOCKED)]
