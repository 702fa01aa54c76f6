"""What the gateway does with each task that it takes from its own pools."""

import msgspec

from headrace import wire
from headrace.errors import InvalidArgument, NotFound
from headrace.v1 import workers_pb2 as pb
from headrace_conductor import calls, forks, gates, loops, scheduling, starts
from headrace_conductor.calls import Outcome
from headrace_conductor.core import Core
from headrace_conductor.definitions import TaskSpec
from headrace_conductor.expressions import spell
from headrace_conductor.naming import address_of, task_id_of
from headrace_conductor.operators import Operators
from headrace_conductor.plans import Kind, Plan
from headrace_conductor.recall import Recall
from headrace_conductor.registry import Registry
from headrace_conductor.runs import Runs
from headrace_conductor.sandbox import Sandbox
from headrace_conductor.scenes import Scene
from headrace_conductor.scheduling import Scheduling

# Endings that somebody asked for start no failure workflow.
_ASKED_FOR = ("CANCELLED_BY_OPERATOR", "CANCELLED_BY_PARENT", "CANCELLED_BY_HOOK", "CANCELLED_BY_EVENT")


class Steps:
    def __init__(
        self,
        core: Core,
        registry: Registry,
        runs: Runs,
        scheduling: Scheduling,
        operators: Operators,
        sandbox: Sandbox,
    ) -> None:
        self._core, self._registry, self._runs = core, registry, runs
        self._scheduling, self._operators, self._sandbox = scheduling, operators, sandbox
        self._recall = Recall()

    async def run(self, step: pb.Task) -> list[pb.Report]:
        core, id, token = self._core, step.execution_id, step.token
        task_id = task_id_of(id, step.number)
        if step.pool:
            call = calls.call_in(await core.attached(id, step.input))
            resumed = await core.attached(id, step.resumed) if step.HasField("resumed") else None
            waited = (calls.decode(await core.attached(id, step.state)) or {}).get("taskId") == task_id
            return [await self._operators.carry_out(call, token, task_id, resumed, waited)]
        if step.HasField("ending"):
            return [pb.Report(token=token, output=calls.encode(await self._after_failure(step)))]

        if (plan := await self._registry.plan(step.deployment, step.version)) is None:
            raise InvalidArgument(
                f"deployment {step.deployment} is not a Conductor workflow; give it another pool"
            )
        rerun = (
            calls.rerun_in(await core.attached(id, step.restart_data))
            if step.HasField("restart_data")
            else calls.Rerun()
        )
        kind, task = plan.roles[step.step]
        start = await self._start(step, plan, rerun)
        if start.parent_workflow_id or start.parent_workflow_task_id:
            start = start.under(await self._parent_of(id))
        scene = Scene(core, plan, id, start, step.outputs, task_id, task, self._recall)
        if task is None:
            return [await self._end(scene, token)]
        if kind not in ("task", "item"):
            return [await self._unseen(kind, task, scene, step)]
        item = calls.decode(step.item) if kind == "item" else {}
        task = msgspec.convert(item["task"], TaskSpec) if item else task
        replaced = rerun.task_inputs.get(task.ref)
        began = None if item or rerun.latest_task_defs else step.event.received_at.ToMicroseconds()
        call, to = await self._scheduling.delegate(step, task, scene, item.get("input", {}), replaced, began)
        reports = [pb.Report(token=token, delegate=to)]
        if scheduling.is_quick(call, to):
            # In the same commit, as a rule. If not, whoever takes it from the pool comes to the same.
            reports.append(await self._operators.carry_out(call, address_of(task_id), task_id))
        return reports

    async def _start(self, step: pb.Task, plan: Plan, rerun: calls.Rerun) -> calls.Start:
        if step.event.HasField("body"):
            return calls.start_in(step.event.body, plan.definition, rerun)

        async def read() -> calls.Start:
            return calls.start_in(await self._core.input(step.execution_id), plan.definition, rerun)

        key = step.execution_id, step.version, step.restart_data.number
        return await self._recall.get(key, step.event.body_size + step.restart_data.size, read)

    async def _parent_of(self, id: str) -> str:
        async def read() -> str:
            return (await self._core.execution(id)).parent_id

        return await self._recall.get((id, "parent"), 0, read)

    async def _unseen(self, kind: Kind, task: TaskSpec, scene: Scene, step: pb.Task) -> pb.Report:
        """The steps that have no task row."""
        if kind == "test":
            return await loops.end_turn(task, scene, step, self._sandbox)
        if kind == "gate":
            return gates.stay_shut(step)
        if kind == "opener":
            return await gates.open_gate(self._core, step, scene.plan.step_of(task.ref, "gate"))
        turn = await loops.begin_turn(task, scene, step.iteration) if kind == "turn" else None
        return pb.Report(token=step.token, output=calls.encode(turn))

    async def _end(self, scene: Scene, token: str) -> pb.Report:
        output = await scene.workflow_output()
        if reason := await forks.permitted_among(scene.tasks_run(), scene):
            return calls.failure_report(token, Outcome(output, "FAILED", reason), terminal=True)
        return pb.Report(token=token, output=calls.encode(scheduling.with_own_id(output, scene)))

    async def _after_failure(self, step: pb.Task) -> str | None:
        """Starts the failure workflow, and returns its id."""
        if wire.REASONS.words([step.ending.reason])[0] in _ASKED_FOR:
            return None
        run = await self._runs.read(step.ending.execution_id, settled=False)
        definition, failed = run.plan.definition, await run.shown(with_tasks=True)
        name = definition.failure_workflow
        name = await run.scene.resolve(f"${{{name[1:]}}}" if name.startswith("$workflow.") else name)
        if not name:
            return None
        blamed = [row.id for row in run.rows if row.record.step == step.ending.failed_step]
        about = {
            "workflowId": run.id,
            "reason": run.reason,
            "failureStatus": run.status,
            "failureTaskId": blamed[-1] if blamed else None,
            "failedWorkflow": failed,
        }
        start = run.scene.start
        request = starts.StartRequest(
            spell(name),
            definition.failure_workflow_version or 0,
            start.input | about,
            start.correlation_id,
            start.task_to_domain,
        )
        try:
            return await starts.start(self._core, self._registry, request, key=step.idempotency_key)
        except NotFound as error:
            raise InvalidArgument(f"the failure workflow cannot start: {error}") from None
