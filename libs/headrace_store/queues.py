"""The names of queues. A deployment has one for each step, and one for starts."""


def queue_of(deployment: str, step: str = "") -> str:
    return f"{deployment}/{step}"


def parts_of(queue: str) -> tuple[str, str]:
    deployment, _, step = queue.partition("/")
    return deployment, step
