"""A step's own pause, and the hooks that answer it."""

from hashlib import blake2b
from hmac import compare_digest

from msgspec import Struct
from msgspec.structs import replace

from headrace.errors import NotFound
from headrace.keys import digest
from headrace.statuses import Reason
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.effects import Payload, Sent
from headrace_lifecycle.reports import reported
from headrace_lifecycle.signals import Look
from headrace_lifecycle.state import State, Task
from headrace_lifecycle.task_parts import Suspension


def hook_keys(state: State, task: Task) -> tuple[str, str]:
    """The secret parts of a task's resume and cancel URLs: 128 bits each, and neither gives away the other."""
    both = blake2b(task.hook.to_bytes(8), key=state.secret, digest_size=32).hexdigest()
    return both[:32], both[32:]


def no_such_hook() -> NotFound:
    """The one answer for a link that is mistyped, beaten or expired, so that it tells nothing."""
    return NotFound("this link is not valid, or no longer is")


class Suspend(Struct, frozen=True, gc=False):
    """A step asked to pause, perhaps until an event of a source has this key."""

    token: str
    expires_in: int
    resume_on_expiry: bool = False
    source: str | None = None
    key: str = ""

    def apply(self, decision: Decision) -> None:
        if not (task := reported(decision, self.token, "paused")):
            return
        clock, total_at = decision.clock, task.total_timeout_at
        total_left = None if total_at is None else total_at - clock
        suspension = Suspension(
            decision.now, clock + self.expires_in, self.resume_on_expiry, total_left, self.source, self.key
        )
        task = replace(
            task,
            claim=None,
            suspension=suspension,
            total_timeout_at=None,
            timeout_at=None,
            resumed=None,
            expired=False,
        )
        decision.put(task)
        if task.early_resume is not None:
            decision.cause += ", and had already been resumed"
            wake(decision, task, task.early_resume)
        elif self.source is not None:
            # The look comes after this commit. An event that it does not find will find the listener.
            decision.effects.append(Sent(None, Look(digest(self.source, self.key))))


class CallHook(Struct, frozen=True, gc=False):
    """A POST to a resume or cancel URL. It counts from the moment that the step could know the URL."""

    key: str
    cancel: bool
    payload: Payload

    def apply(self, decision: Decision) -> None:
        state = decision.state
        for task in state.tasks.values():
            if task.early_resume is None and compare_digest(hook_keys(state, task)[self.cancel], self.key):
                break
        else:
            raise no_such_hook()
        decision.cause = f"the {'cancel' if self.cancel else 'resume'} URL of {task.step} was called"
        decision.actor = "hook"
        if self.cancel:
            decision.end(Reason.CANCELLED_BY_HOOK)
        elif task.suspension is not None:
            wake(decision, task, decision.attach(self.payload))
        else:
            decision.put(replace(task, early_resume=decision.attach(self.payload)))


def wake(decision: Decision, task: Task, resumed: int | None) -> None:
    """Enter a suspended step again, with new hook URLs. With nothing that resumed it, its pause expired."""
    assert task.suspension is not None
    decision.schedule(
        replace(
            task,
            suspension=None,
            repeat=True,
            hook=decision.new_serial(),
            resumed=resumed,
            early_resume=None,
            expired=resumed is None,
            total_timeout_at=decision.deadline(task.suspension.total_left),
        )
    )
