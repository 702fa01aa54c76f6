"""Running one attempt at a step, and putting whatever comes of it in a report."""

import asyncio
import inspect
import traceback
from concurrent.futures import Executor
from typing import Any

from headrace import values
from headrace.context import Context
from headrace.errors import InvalidArgument, TerminalError
from headrace.v1.errors_pb2 import Failure
from headrace.v1.workers_pb2 import Report
from headrace.workflow import StepDefinition


async def attempt(
    token: str, step: StepDefinition, context: Context, threads: Executor, output_limit: int
) -> Report:
    try:
        if step.is_async:
            value = await step.function(context)
        else:
            value, error = await asyncio.get_running_loop().run_in_executor(threads, _call, step, context)
            if error is not None:
                raise error
            # A plain wrapper around an async function.
            if inspect.isawaitable(value):
                value = await value
    except TerminalError as error:
        return Report(token=token, terminal_error=failure_of(error))
    except BaseException as error:
        # Even sys.exit() fails only the step. If the task was revoked, this report is dropped.
        return Report(token=token, error=failure_of(error))
    try:
        output = values.encode(value, f"the output of step {step.name}")
        values.check_output_size(output, output_limit)
    except InvalidArgument as error:
        # Another attempt would repeat the step's effects and end the same way.
        return Report(token=token, terminal_error=_failure(type(error).__name__, str(error), ""))
    except Exception as error:
        return Report(token=token, terminal_error=failure_of(error))
    return Report(token=token, output=output, keeps_inputs=True)


def _call(step: StepDefinition, context: Context) -> tuple[Any, BaseException | None]:
    # Passed as a value, because a future cannot carry StopIteration.
    try:
        return step.function(context), None
    except BaseException as error:
        return None, error


def failure_of(error: BaseException) -> Failure:
    described = traceback.TracebackException.from_exception(error)
    described.stack[:] = [frame for frame in described.stack if frame.filename != __file__]
    return _failure(type(error).__name__, str(described), "".join(described.format()))


def _failure(*parts: str) -> Failure:
    kind, message, trace = values.clipped_failure(*map(values.encodable, parts))
    return Failure(type=kind, message=message, traceback=trace)
