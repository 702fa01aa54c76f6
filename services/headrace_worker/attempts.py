"""Running one attempt at a step, and putting whatever comes of it in a report."""

import asyncio
import inspect
import traceback
from contextvars import copy_context
from functools import partial
from typing import Any

from headrace import values, wire
from headrace.context import UNCHANGED, Cancel, Context, Delegate, Exit, Pause, Rerun, Stop
from headrace.errors import InvalidArgument, TerminalError
from headrace.steps import StepDefinition
from headrace.v1 import workers_pb2 as pb
from headrace.v1.errors_pb2 import Failure
from headrace.v1.workers_pb2 import Report
from headrace_worker.step_messages import terms_of
from headrace_worker.threads import Threads


async def attempt(
    token: str, step: StepDefinition, context: Context, threads: Threads, output_limit: int
) -> Report:
    stop = value = None
    try:
        if step.is_async:
            value = await step.function(context)
        else:
            # The thread gets the current span, and the ids that log lines carry.
            call = partial(copy_context().run, _call, step, context)
            value, error = await asyncio.wrap_future(threads.submit(call))
            if error is not None:
                raise error
            # A plain wrapper around an async function.
            if inspect.isawaitable(value):
                value = await value
    except BaseException as raised:
        # Even sys.exit() fails only the step. If the task was revoked, this report is dropped.
        stop = _alone(raised)
        if isinstance(stop, TerminalError):
            return Report(token=token, terminal_error=failure_of(stop))
        if not isinstance(stop, Stop):
            return Report(token=token, error=failure_of(raised))
    try:
        if stop is not None:
            return _report_of_stop(token, step, stop, output_limit)
        output = _encoded(value, f"the output of step {step.name}", output_limit)
        return Report(token=token, output=output, delay=context.asked_delay, keeps_inputs=True)
    except InvalidArgument as error:
        # Another attempt would repeat the step's effects and end the same way.
        return Report(token=token, terminal_error=wire.failure_message(type(error).__name__, str(error), ""))
    except Exception as error:
        return Report(token=token, terminal_error=failure_of(error))


def _alone(raised: BaseException) -> BaseException:
    """A task group wraps what its tasks raise, even a single thing. Of several step calls, the first counts."""
    while isinstance(raised, BaseExceptionGroup) and (
        len(raised.exceptions) == 1 or raised.split(Stop)[1] is None
    ):
        raised = raised.exceptions[0]
    return raised


def _report_of_stop(token: str, step: StepDefinition, stop: BaseException, limit: int) -> Report:
    match stop:
        case Rerun(delay, state):
            data = None if state is UNCHANGED else _encoded(state, f"the state of step {step.name}", limit)
            return Report(token=token, rerun=pb.Rerun(delay=delay, state=data))
        case Pause(expires_in, resume_on_expiry, source, key):
            pause = pb.Pause(expires_in=expires_in, resume_on_expiry=resume_on_expiry, source=source, key=key)
            return Report(token=token, pause=pause)
        case Delegate(input, pool, child, delay, limits_name, options):
            delegate = pb.Delegate(
                pool=pool,
                child=child,
                input=_encoded(input, f"the input that step {step.name} delegates", limit),
                options=terms_of(step.options.delegated(options)),
                delay=delay,
                limits_name=limits_name,
            )
            return Report(token=token, delegate=delegate)
        case Exit(output):
            return Report(token=token, exit=_encoded(output, f"the output of step {step.name}", limit))
    assert isinstance(stop, Cancel)
    return Report(token=token, cancel=values.clipped(values.encodable(stop.reason), 1000))


def _encoded(value: object, what: str, limit: int) -> bytes:
    data = values.encode(value, what)
    values.check_size(len(data), limit, what)
    return data


def _call(step: StepDefinition, context: Context) -> tuple[Any, BaseException | None]:
    # Passed as a value, because a future cannot carry StopIteration.
    try:
        return step.function(context), None
    except BaseException as error:
        return None, error


def failure_of(error: BaseException) -> Failure:
    described = traceback.TracebackException.from_exception(error)
    described.stack[:] = [frame for frame in described.stack if frame.filename != __file__]
    return wire.failure_message(type(error).__name__, str(described), "".join(described.format()))
