"""Turning a workflow's task into a `Call`, and delegating it to whoever does it."""

from datetime import UTC, datetime, timedelta

from headrace.errors import InvalidArgument, NotFound
from headrace.v1 import workers_pb2 as pb
from headrace.v1.workflows_pb2 import Step
from headrace_conductor import calls, checks, forks, loops, rows, shapes, waits
from headrace_conductor.calls import Call, Outcome
from headrace_conductor.definitions import FORKS, SWITCHES, WAITS, TaskSpec
from headrace_conductor.domains import Domains
from headrace_conductor.expressions import spell
from headrace_conductor.naming import POOL, SLOW_POOL, pool_of
from headrace_conductor.plans import LEASE, OWN_RETRY
from headrace_conductor.registry import Registry
from headrace_conductor.scenes import Scene
from headrace_conductor.shapes import Json
from headrace_conductor.starts import StartRequest
from headrace_conductor.task_defs import MOST_RETRIES, TaskDef

_NEVER_RETRIED = (*SWITCHES, *FORKS, "JOIN", "EXCLUSIVE_JOIN", "DO_WHILE", "TERMINATE")
_MOST_VARIABLES = 256 * 1024
_MOST_CALLBACKS = 1_000_000_000


class Scheduling:
    def __init__(self, registry: Registry, domains: Domains) -> None:
        self._registry, self._domains = registry, domains

    async def delegate(
        self,
        step: pb.Task,
        task: TaskSpec,
        scene: Scene,
        given: Json,
        replaced: Json | None,
        began: int | None,
    ) -> tuple[Call, pb.Delegate]:
        """`given` is input from a dynamic fork, and `replaced` is all of it, from a rerun.

        The task's definition is the one from when its run `began`, or with no time the latest.
        """
        start, definition = scene.start, scene.plan.definition
        iteration = step.iteration + 1 if step.HasField("iteration") else 0
        call = Call(
            task.alone(), {}, definition.name, scene.task_id, start.correlation_id, start.priority, iteration
        )
        call.outer = await scene.outer_iterations()
        if task.type in _NEVER_RETRIED:
            call.task.retry_count = None
        if step.repeat:
            call.retries = await scene.attempts_before(step.step, step.number, call.ref)
        to = pb.Delegate(delay=timedelta(seconds=task.start_delay) if task.start_delay else None)
        try:
            call.input = await scene.resolve(task.input_parameters) | given if replaced is None else replaced
            await self._define(call, task, scene, began)
            await self._prepare(call, task, scene, to)
        except (InvalidArgument, NotFound) as error:
            call.outcome = Outcome({}, "FAILED_WITH_TERMINAL_ERROR", f"{task} cannot run: {error}")
        if call.is_polled:
            call.domain = await self._domains.choose(call.task.name, start.task_to_domain)
            to.pool = pool_of(call.task.name, call.domain)
        elif not to.child:
            to.pool = SLOW_POOL if task.type in (*WAITS, "HTTP") and not call.outcome else POOL
        to.input, to.limits_name = calls.encode(call), pool_of(call.task.name)
        to.options.CopyFrom(_options(call))
        return call, to

    async def _define(self, call: Call, task: TaskSpec, scene: Scene, began: int | None) -> None:
        if task.type == "DYNAMIC":
            if not (isinstance(name := call.input.get(task.dynamic_task_name_param), str) and name):
                raise InvalidArgument(
                    f"its input {task.dynamic_task_name_param} must name a task, and is {name!r:.100}"
                )
            call.task.name, call.definition = name, await self._registry.task_def(name)
            if call.definition is None:
                raise InvalidArgument(f"there is no task definition named {name!r:.200}; register it first")
        elif task.type not in _NEVER_RETRIED:
            default = TaskDef(task.name) if task.type == "SIMPLE" else None
            call.definition = (
                task.task_definition or await self._registry.task_def(task.name, began) or default
            )
        if call.definition and call.definition.input_template:
            call.input = calls.with_template(call.input, await scene.resolve(call.definition.input_template))

    async def _prepare(self, call: Call, task: TaskSpec, scene: Scene, to: pb.Delegate) -> None:
        """Whatever needs more than the task's own input."""
        definition = call.definition
        if task.type in ("HTTP", "EVENT") and isinstance(call.input.get("asyncComplete"), bool):
            call.task.async_complete = call.input["asyncComplete"]
        timeouts = definition and (definition.timeout_seconds or definition.total_timeout_seconds)
        call.timed = task.type in WAITS and bool(timeouts or scene.plan.definition.times_out)
        match task.type:
            case "WAIT":
                call.due = waits.due_of(call.input, datetime.now(UTC))
            case "SUB_WORKFLOW":
                await self._prepare_child(call, task, scene, to)
            case "START_WORKFLOW" if checks.definition_to_start(call.input):
                # Otherwise whoever supplies an input or an output could run what only an operator may define.
                written = task.input_parameters, definition.input_template if definition else {}
                if not any(map(checks.definition_to_start, written)):
                    raise InvalidArgument(
                        "its startWorkflow got a workflowDef from data; start a registered workflow, "
                        "or write the key workflowDef in the task"
                    )
            case "FORK_JOIN_DYNAMIC":
                call.outcome = Outcome(forks.items_of(task, call.input, scene))
            case "JOIN":
                call.input["joinOn"], call.outcome = await forks.join(task, scene)
            case "EXCLUSIVE_JOIN":
                call.outcome = await forks.exclusive_join(task, scene)
            case "DO_WHILE":
                call.outcome = Outcome(await loops.items_of(task, scene) != [])
            case "SET_VARIABLE":
                if (size := len(calls.encode(await scene.variables() | call.input))) > _MOST_VARIABLES:
                    raise InvalidArgument(
                        f"the variables would be {size:,} bytes, over the limit of {_MOST_VARIABLES:,}"
                    )
            case "EVENT":
                call.input |= {
                    "sink": await scene.resolve(task.sink),
                    "workflowInstanceId": scene.id,
                    "workflowType": call.workflow,
                    "workflowVersion": scene.plan.definition.version,
                    "correlationId": call.correlation_id,
                }
            case "TERMINATE":
                if (status := call.input.get("terminationStatus")) not in checks.ENDINGS:
                    raise InvalidArgument(
                        f"its terminationStatus is {status!r:.100}; use one of {', '.join(checks.ENDINGS)}"
                    )
                reason = (
                    call.input.get("terminationReason")
                    or f"Workflow is {status} by TERMINATE task: {call.id}"
                )
                output = rows.given_output(call.input) or await scene.workflow_output()
                call.outcome = Outcome(with_own_id(output, scene), reason=spell(reason))

    async def _prepare_child(self, call: Call, task: TaskSpec, scene: Scene, to: pb.Delegate) -> None:
        param = dict(task.sub_workflow_param)
        # A definition's own expressions are for the child to resolve.
        inline = param.pop("workflowDefinition", None)
        inline = await scene.resolve(inline) if isinstance(inline, str) else inline
        target = shapes.read(StartRequest, await scene.resolve(param), "its subWorkflowParam")
        to.child = await self._registry.deployment(target.name, target.version, inline)
        start = scene.start
        to.body = calls.encode(
            calls.Start(
                call.input,
                start.correlation_id,
                target.task_to_domain or start.task_to_domain,
                target.priority or start.priority,
                scene.id,
                call.id,
            )
        )
        call.input = call.input | {"subWorkflowName": target.name, "workflowInput": call.input}


def with_own_id(output: Json, scene: Scene) -> Json:
    """A child's output becomes that of its parent's task, which must name the child."""
    return output | {"subWorkflowId": scene.id} if scene.start.parent_workflow_id else output


def is_quick(call: Call, to: pb.Delegate) -> bool:
    """Whether the gateway may carry it out at once, since it takes no time and no limit or timer applies."""
    does_little = to.pool == POOL or call.task.type in WAITS
    return (
        does_little
        and not (call.definition or call.task.start_delay)
        and call.task.type not in ("EVENT", "START_WORKFLOW")
    )


def _options(call: Call) -> Step:
    task = call.task
    if call.has_spare_attempts:
        options = Step(retry=OWN_RETRY)
    else:
        definition = call.definition or TaskDef(task.name, retry_count=0, retry_delay_seconds=0)
        retries = definition.retry_count if task.retry_count is None else task.retry_count
        # An operator's retry does not refill the attempts.
        options = definition.options(1 + min(max(retries - call.retries, 0), MOST_RETRIES))
    if not call.is_polled:
        options.heartbeat_timeout.FromTimedelta(LEASE)
    options.optional, options.max_reruns = task.may_fail, _MOST_CALLBACKS
    return options
