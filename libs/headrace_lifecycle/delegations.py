"""The command by which a step hands its task to a pool or to a child."""

from msgspec import Struct
from msgspec.structs import replace

from headrace_lifecycle.decision import Decision
from headrace_lifecycle.effects import Payload
from headrace_lifecycle.reports import reported
from headrace_lifecycle.state import Task
from headrace_lifecycle.task_parts import Delegation


class Delegate(Struct, frozen=True, gc=False):
    token: str
    to: Delegation
    input: bytes
    delay: int = 0
    body: bytes | None = None

    def apply(self, decision: Decision) -> None:
        to = self.to
        whom = f"pool {to.pool}" if to.pool else f"a child of {to.child}"
        if not (task := reported(decision, self.token, f"was delegated to {whom}")):
            return
        input = decision.attach(Payload(self.input))
        body = input if self.body is None else decision.attach(Payload(self.body))
        decision.state.is_gated |= bool(to.limits or to.child)
        fresh = Task(
            task.number,
            task.step,
            1,
            decision.now,
            task.hook,
            at=task.at,
            total_timeout_at=decision.deadline(to.total_timeout),
            log_lines=task.log_lines,
            delegation=replace(to, input=input, body=body, memory=task.memory),
            early_resume=task.early_resume,
            former_child=task.former_child,
            former_deployment=task.former_deployment,
        )
        if (pause := decision.state.pause) is not None:
            # This is new work, even if the task was out in another pool.
            decision.state.pause = replace(pause, out=pause.out - {task.number})
        decision.schedule(fresh, self.delay)
