"""How a join waits for a task in the middle of a branch: behind a step that sleeps until the branch skips it."""

from datetime import timedelta

from headrace.client import rpcs
from headrace.errors import InvalidState
from headrace.names import new_id
from headrace.v1 import executions_pb2, statuses_pb2
from headrace.v1 import workers_pb2 as pb
from headrace_conductor.core import Core
from headrace_conductor.task_defs import FOREVER

_OPEN = (statuses_pb2.TASK_STATUS_SCHEDULED, statuses_pb2.TASK_STATUS_IN_PROGRESS)
_AGAIN = timedelta(milliseconds=100)


def stay_shut(step: pb.Task) -> pb.Report:
    return pb.Report(token=step.token, rerun=pb.Rerun(delay=FOREVER))


async def open_gate(core: Core, step: pb.Task, gate: str) -> pb.Report:
    id = step.execution_id
    # Skipping one that is already open would open the next iteration's.
    shut = await core.call(
        rpcs.LIST_TASKS, executions_pb2.ListTasksRequest(execution_id=id, step=gate, statuses=_OPEN)
    )
    if shut.tasks:
        action = {"kind": "ACTION_KIND_SKIP", "step": gate}
        request = executions_pb2.ApplyActionRequest(id=id, action=action, actor="a JOIN", request_id=new_id())
        try:
            await core.call(rpcs.APPLY_ACTION, request)
        except InvalidState:
            # A gateway has it in hand, and is about to put it to sleep.
            return pb.Report(token=step.token, rerun=pb.Rerun(delay=_AGAIN))
    return pb.Report(token=step.token, output=b"null")
