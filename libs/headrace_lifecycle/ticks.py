"""The command that lets time act. A tick that comes early changes nothing."""

from msgspec import Struct
from msgspec.structs import replace

from headrace_lifecycle.decision import Decision
from headrace_lifecycle.reports import lose
from headrace_lifecycle.state import Claim, Task


class Tick(Struct, frozen=True, gc=False):
    listening_since: int = 0
    """Since when heartbeats could have been recorded. Silence before that is not a worker's fault."""

    def apply(self, decision: Decision) -> None:
        for task in list(decision.state.tasks.values()):
            if decision.state.reason is not None:
                return
            if task.claim is not None:
                if task.claim.lease_until <= decision.now:
                    self._expire_lease(decision, task, task.claim)
            elif task.due_at is not None and task.due_at <= decision.now:
                decision.cause = f"{task.step} is due"
                decision.put(replace(task, queued_at=task.due_at, due_at=None))

    def _expire_lease(self, decision: Decision, task: Task, claim: Claim) -> None:
        lease = decision.workflow.steps[task.step].heartbeat_timeout
        grace_until = self.listening_since + lease
        if grace_until > decision.now:
            decision.put(replace(task, claim=replace(claim, lease_until=grace_until)))
            return
        lose(decision, task, f"worker {claim.worker} was silent for {lease / 1e6:g}s")
