"""Carrying out system tasks, from nothing but their `Call`."""

import time
from datetime import timedelta

from headrace.client import rpcs
from headrace.errors import InvalidArgument, InvalidState, NotFound
from headrace.v1 import workers_pb2 as pb
from headrace.v1.intake_pb2 import DeliverRequest
from headrace.v1.sources_pb2 import PutSourceRequest
from headrace_conductor import calls, checks, rows, starts
from headrace_conductor.calls import Call, Outcome
from headrace_conductor.core import Core
from headrace_conductor.definitions import SWITCHES, WAITS
from headrace_conductor.expressions import spell
from headrace_conductor.registry import Registry
from headrace_conductor.requests import Requests
from headrace_conductor.sandbox import Sandbox, ScriptFailed
from headrace_conductor.shapes import Json
from headrace_conductor.task_defs import FOREVER


class Operators:
    def __init__(self, core: Core, registry: Registry, sandbox: Sandbox, requests: Requests) -> None:
        self._core, self._registry, self._sandbox, self._requests = core, registry, sandbox, requests

    async def carry_out(
        self, call: Call, token: str, task_id: str, resumed: bytes | None = None, again: bool = False
    ) -> pb.Report:
        """`resumed` is what an operator or a hook answered a wait with. `again` says that it has waited before."""
        if resumed is not None:
            answer = calls.decode(resumed)
            return call.report(token, Outcome(answer if isinstance(answer, dict) else {"output": answer}))
        if call.task.type in WAITS and call.outcome is None:
            if call.due is None:
                return _wait_for_update(call, token, None)
            left = call.due / 1000 - time.time()
            return (
                pb.Report(token=token, rerun=pb.Rerun(delay=timedelta(seconds=left)))
                if left > 0
                else call.report(token, Outcome({}))
            )
        if again and call.task.async_complete:
            return _wait_for_update(call, token, None)
        try:
            outcome = call.outcome or await self._outcome(call, call.input_of(task_id))
        except (InvalidArgument, InvalidState, NotFound) as error:
            outcome = Outcome({}, "FAILED", str(error))
        if call.task.async_complete and outcome.status == "COMPLETED":
            return _wait_for_update(call, token, rows.callback_state(task_id, outcome.output))
        return call.report(token, outcome)

    async def _outcome(self, call: Call, inputs: Json) -> Outcome:
        task = call.task
        try:
            match task.type:
                case "HTTP":
                    return await self._requests.make(inputs)
                case "EVENT":
                    return await self._publish(call, inputs)
                case "START_WORKFLOW":
                    request = starts.read_start(inputs.get("startWorkflow"))
                    request.correlation_id = request.correlation_id or call.correlation_id
                    return Outcome(
                        {"workflowId": await starts.start(self._core, self._registry, request, call.id)}
                    )
                case "JSON_JQ_TRANSFORM":
                    results = await self._sandbox.run("jq", _text(inputs, "queryExpression"), inputs)
                    return Outcome({"result": next(iter(results), None), "resultList": results})
                case "INLINE" if inputs.get("evaluatorType") == "value-param":
                    return Outcome({"result": inputs.get(_text(inputs, "expression"))})
                case "INLINE" if (inputs.get("evaluatorType") or "javascript") not in checks.JAVASCRIPT:
                    raise ScriptFailed(f"the evaluatorType {inputs['evaluatorType']!r:.100} is not supported")
                case "INLINE":
                    return Outcome(
                        {"result": await self._sandbox.run("javascript", _text(inputs, "expression"), inputs)}
                    )
                case "LAMBDA":
                    script = f"(function () {{\n{task.script_expression or _text(inputs, 'scriptExpression')}\n}})()"
                    return Outcome({"result": await self._sandbox.run("javascript", script, inputs)})
                case "SET_VARIABLE":
                    return Outcome(inputs)
                case kind if kind in SWITCHES:
                    if parameter := checks.parameter_of(task):
                        return Outcome(spell(inputs.get(parameter)))
                    return Outcome(
                        spell(
                            await self._sandbox.run(
                                "javascript", task.case_expression or task.expression, inputs
                            )
                        )
                    )
        except ScriptFailed as error:
            retriable = task.type in ("JSON_JQ_TRANSFORM", "LAMBDA")
            return Outcome(
                {"error": str(error)},
                "FAILED" if retriable else "FAILED_WITH_TERMINAL_ERROR",
                f"the script of {task} failed: {error}",
            )
        return Outcome({})

    async def _publish(self, call: Call, inputs: Json) -> Outcome:
        if (source := calls.source_of(sink := spell(inputs["sink"]), call.workflow, call.task.ref)) is None:
            raise InvalidArgument(
                f"the sink {sink!r:.200} is not supported; use conductor, conductor:NAME or headrace:SOURCE"
            )
        delivery = DeliverRequest(source=source, body=calls.encode(inputs), key=call.id)
        try:
            await self._core.call(rpcs.DELIVER, delivery)
        except NotFound:
            if not sink.startswith("conductor"):
                raise
            await self._core.call(rpcs.PUT_SOURCE, PutSourceRequest(name=source))
            await self._core.call(rpcs.DELIVER, delivery)
        return Outcome(inputs | {"event_produced": source})


def _wait_for_update(call: Call, token: str, state: bytes | None) -> pb.Report:
    """A pause shows best, and can be resumed from the console. But it stops timeouts, and keeps no output."""
    if call.timed or call.task.async_complete:
        return pb.Report(token=token, rerun=pb.Rerun(delay=FOREVER, state=state))
    return pb.Report(token=token, pause=pb.Pause(expires_in=FOREVER))


def _text(inputs: Json, name: str) -> str:
    if not (isinstance(text := inputs.get(name), str) and text.strip()):
        raise ScriptFailed(f"its input {name} is missing or is not text")
    return text
