"""The command that stores what a step logged."""

from msgspec import Struct
from msgspec.structs import replace

from headrace.context import LOG_LINES
from headrace_lifecycle.decision import Decision
from headrace_lifecycle.effects import Logged
from headrace_lifecycle.state import Task


class Log(Struct, frozen=True, gc=False):
    token: str
    number: int
    """Counts the lines of this claim, so that one sent twice is stored once. Zero for a line that is not counted."""
    level: str
    text: str

    def apply(self, decision: Decision) -> None:
        task = decision.state.named_by(self.token)
        if task is None or task.log_lines > LOG_LINES:
            return
        if (claim := task.claim) is not None and self.number:
            if self.number <= claim.logged:
                return
            claim = replace(claim, logged=self.number)
        if task.log_lines < LOG_LINES:
            write_line(decision, task, self.level, self.text)
        else:
            write_line(
                decision, task, "WARNING", f"a task keeps {LOG_LINES:,} lines; its later ones are dropped"
            )
        decision.put(replace(task, claim=claim, log_lines=task.log_lines + 1))


def write_line(decision: Decision, task: Task, level: str, text: str) -> None:
    decision.state.log_count += 1
    decision.effects.append(Logged(decision.state.log_count, task, decision.now, level, text))
