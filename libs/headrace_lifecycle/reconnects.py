"""The command that squares an execution with what a newly connected worker really holds."""

from collections.abc import Container

from msgspec import Struct

from headrace_lifecycle.claims import requeue
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.failures import lose


class Reconcile(Struct, frozen=True, gc=False):
    worker: str
    held: Container[str]
    restarted: bool
    """It is a new process under an old name, so what it lacks may have been started."""
    as_of: int
    """When it said what it holds. It may have moved on to another replica since, and been given more."""

    def apply(self, decision: Decision) -> None:
        for task in list(decision.state.tasks.values()):
            claim = task.claim
            if (
                task.number not in decision.state.tasks
                or claim is None
                or task.worker != self.worker
                or claim.since > self.as_of
                or claim.token in self.held
            ):
                continue
            if self.restarted:
                lose(decision, task, f"worker {self.worker} was restarted")
            else:
                # The claim was committed and never arrived.
                requeue(decision, task)
