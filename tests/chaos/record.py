"""The evidence of a small run in which nothing went wrong, for tests to doctor."""

import json

from tests.long.chaos.evidence import OPERATOR, Call, Change, Delivery, Event, Evidence, Execution, Task
from tests.long.chaos.journal import Run
from tests.long.chaos.plan import Order

SECOND = 1_000_000


class Record:
    """Executions are named after their workflows, and runs as in `plain/first/1`."""

    def __init__(self):
        self.evidence = evidence = Evidence()
        self.deliver("plain", "first", "in_thread").collected_at = 100 * SECOND
        self.deliver("delayed", "first", "last")

        slow = self.deliver("slow")
        self.attempt(slow, "long", 1 * SECOND, status="TIMED_OUT")
        self.attempt(slow, "long", 5 * SECOND, attempt=2)
        self.attempt(slow, "last", 7 * SECOND)

        self.deliver("approval", "ask", "last", script="resume cancel")
        evidence.runs["approval/ask/1"].resumed_by = 3
        evidence.calls["approval"] = [Call("resume", "done", 0), Call("cancel", "not found", 0)]

        steered = self.deliver("steered", "first", "middle", "last", script="cancel retry")
        steered.history[:0] = [
            Change("CANCELLED", "cancelled", OPERATOR),
            Change("WAITING", "retried", OPERATOR),
        ]
        evidence.calls["steered"] = [Call("cancel", "done", 0), Call("retry", "done", 0)]

        self.deliver("held", "first").history.insert(0, Change("WAITING", "released", OPERATOR))
        evidence.times_off, evidence.operations = [(0, SECOND // 2)], {"operation": 1}
        evidence.operations_begun = {"operation": "release"}

        parent = self.deliver("parent", "last")
        self.start("child", "offspring", "first").parent_id = parent.id
        parent.tasks.append(Task("offspring", None, 1, "COMPLETED", None, 0, 0, 0, "child", "child/first/1"))

        saga = self.deliver("saga", "book", "pay")
        saga.status, saga.reason = "FAILED", "STEP_FAILED"
        self.start("cleanup", "saga", "refund", "unbook", "tell").cleans_up = saga.id

    def deliver(self, source, *steps, script="", id=None, group=0):
        n, id = len(self.evidence.deliveries), id or source
        order = Order(n, source, script, group)
        self.evidence.deliveries[n] = Delivery(order, 0, 0, 1, [(f"event {n}", (id,))])
        self.evidence.events[n] = [Event(f"event {n}", (id,), json.dumps(order.body).encode())]
        return self.start(id, source, *steps)

    def start(self, id, deployment, *steps):
        execution = Execution(id, deployment, "SUCCEEDED", "FINISHED", 10 * SECOND)
        execution.history.append(Change("SUCCEEDED", "it returned", "worker"))
        self.evidence.executions[id] = execution
        for place, step in enumerate(steps):
            self.attempt(execution, step, (1 + 2 * place) * SECOND)
        return execution

    def attempt(self, execution, step, at, attempt=1, status="COMPLETED", index=None):
        """It takes a tenth of a second, and returns."""
        id, end = f"{execution.id}/{step}/{attempt}" + f"/{index}" * (index is not None), at + SECOND // 10
        n, saw = len(self.evidence.deliveries) - 1, [task.result for task in execution.completed]
        run = Run(
            id, execution.id, step, index, attempt, "task", "key", "worker", n, saw, None, at, end, True
        )
        self.evidence.runs[id] = run
        result = id if status == "COMPLETED" else None
        execution.tasks.append(Task(step, index, attempt, status, "worker", at, at, end, None, result))
        return run
