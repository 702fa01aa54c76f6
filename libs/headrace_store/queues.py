"""The names of queues.

A deployment has one for each step, and one for starts. Queues take turns, so test runs and released
backlogs get lanes of their own: then neither waits behind live work, nor makes it wait.
"""

TEST = "#test"
RELEASED = "#released"
# Tasks that have lost two workers.
APART = "#apart"


def queue_of(deployment: str, step: str = "", lane: str = "") -> str:
    return f"{deployment}/{step}{lane}"


def parts_of(queue: str) -> tuple[str, str]:
    """Its deployment and step."""
    deployment, _, rest = queue.partition("/")
    return deployment, rest.partition("#")[0]


def switched_queues(deployment: str) -> list[str]:
    """The queues that a deployment's switch applies to."""
    return [queue_of(deployment), queue_of(deployment, lane=RELEASED)]
