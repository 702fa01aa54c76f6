"""The checker. Each rule is given the evidence, and yields a line for each breach."""

import itertools
import json
from collections import Counter, defaultdict

from headrace.statuses import TERMINAL
from tests.long.chaos import endings, limits
from tests.long.chaos.evidence import OPERATOR
from tests.long.chaos.stored import RETENTION_SECONDS
from tests.long.chaos.workflows import DELAY_SECONDS

RULES = {}
_CAUSES = {
    "cancel": "cancelled",
    "fail": "forced to fail",
    "pause": "paused",
    "unpause": "unpaused",
    "retry": "retried",
    "restart": "restarted",
}


def rule(function):
    RULES[function.__name__.replace("_", " ")] = function
    return function


def check(evidence):
    """The breaches of each rule."""
    return {name: list(function(evidence)) for name, function in RULES.items()}


@rule
def nothing_acknowledged_is_lost(evidence):
    for n, delivery in evidence.deliveries.items():
        events = {(event.id, event.execution_ids): event for event in evidence.events.get(n, ())}
        for receipt in delivery.receipts:
            if receipt not in events:
                yield f"delivery {n} has the receipt {receipt}, and what is stored is {list(events)}"
            elif (body := events[receipt].body) is not None and json.loads(body) != delivery.order.body:
                yield f"delivery {n} is stored with the body {body}"
            elif sum(id in evidence.executions for id in receipt[1]) != (delivery.order.source != "payment"):
                yield f"delivery {n} lacks its execution"
    for id, verb in evidence.operations_begun.items():
        if id not in evidence.operations:
            yield f"the {verb} {id} was acknowledged, and is not stored"


@rule
def no_delivery_runs_twice(evidence):
    for n, events in evidence.events.items():
        if len(events) > 1:
            yield f"delivery {n} is stored {len(events)} times"
    named = {id for events in evidence.events.values() for event in events for id in event.execution_ids}
    for id, execution in evidence.executions.items():
        if not (id in named or execution.parent_id or execution.cleans_up):
            yield f"{id} belongs to no delivery"


@rule
def no_result_is_recorded_twice(evidence):
    for id, execution in evidence.executions.items():
        for (step, index), count in Counter((task.step, task.index) for task in execution.completed).items():
            if count > 1 and count > 1 + execution.times("restarted"):
                yield f"{id} has {count} results of {step}, item {index}"
    results = Counter(
        task.result for each in evidence.executions.values() for task in each.completed if not task.child
    )
    yield from (
        f"the result of {run} is recorded {count} times" for run, count in results.items() if count > 1
    )


@rule
def no_stale_result_is_recorded(evidence):
    """A task's result comes from a run of that very attempt, on its worker, and within its time."""
    for id, execution in evidence.executions.items():
        for task in execution.completed:
            if task.child:
                child = evidence.executions.get(task.child)
                if not child or [each.result for each in child.completed] != [task.result]:
                    yield f"{id} has {task.result} as the result of its child {task.child}, which did not give it"
            elif not (run := evidence.runs.get(task.result)) or not run.returned:
                yield f"{id} has {task.result} as the result of {task.step}, and no such run returned"
            elif (run.execution, run.step, run.index, run.attempt, run.worker) != (
                (id, task.step, task.index, task.attempt, task.worker)
            ) or not task.scheduled_at <= run.began_at <= task.ended_at:
                yield (
                    f"{id} has the result of attempt {run.attempt} at {run.step} on {run.worker} "
                    f"as that of attempt {task.attempt} at {task.step} on {task.worker}"
                )


@rule
def each_attempt_starts_once(evidence):
    for id, runs in evidence.runs_of.items():
        execution = evidence.executions.get(id)
        if execution and execution.ended_at is None:
            continue
        tasks = {(task.step, task.index, task.attempt) for task in execution.tasks} if execution else ()
        starts = Counter((run.step, run.index, run.attempt, run.task) for run in runs)
        for (step, index, attempt, _), count in starts.items():
            if count > 1:
                yield f"attempt {attempt} at {step} of {id} started {count} times"
            if (step, index, attempt) not in tasks:
                yield f"attempt {attempt} at {step} of {id} ran, and is not stored"


@rule
def steps_are_given_what_is_stored(evidence):
    for delivery, root in evidence.delivered:
        n, family = delivery.order.n, [root, *evidence.offshoots_of[root.id]]
        results = {task.result for execution in family for task in execution.completed}
        keys, restarts = defaultdict(set), root.times("restarted")
        for run in (run for execution in family for run in evidence.runs_of[execution.id]):
            keys[run.execution, run.step, run.index].add(run.idempotency_key)
            if run.n != n or run.resumed_by not in (None, n + (delivery.order.source == "invoice")):
                yield f"{run.step} of {run.execution} read {run.n} and {run.resumed_by}, for delivery {n}"
            if not results.issuperset(run.saw):
                yield f"{run.step} of {run.execution} was given a result that is not stored"
        for (id, step, _), used in keys.items():
            if len(used) > 1 + restarts:
                yield f"{step} of {id} had {len(used)} idempotency keys"


@rule
def each_ends_as_it_should(evidence):
    for delivery, execution in evidence.delivered:
        id, source = execution.id, delivery.order.source
        if execution.ended_at is None:
            continue
        if execution.reason not in (due := endings.reasons(source, execution, evidence.calls.get(id, ()))):
            yield f"{id} of {source} ended {execution.reason}, and not {' or '.join(due)}"
        done = Counter(task.step for task in execution.tasks if task.status in ("COMPLETED", "SKIPPED"))
        if missing := Counter(endings.steps(source, execution)) - done:
            yield f"{id} of {source} ended with no result of {', '.join(missing)}"
        offshoots = [[task.step for task in each.completed] for each in evidence.offshoots_of[id]]
        if offshoots != endings.OFFSHOOTS.get(source, []):
            yield f"the children or cleanups of {id} of {source} did {offshoots}"


@rule
def only_an_operator_revives(evidence):
    for id, execution in evidence.executions.items():
        for before, after in itertools.pairwise(execution.history):
            if before.status in TERMINAL and after.actor != OPERATOR:
                yield f"{id} went from {before.status} to {after.status}: {after.cause}"


@rule
def answers_agree_with_the_record(evidence):
    """What was called done happened once, and what was refused did not happen."""
    for _, execution in evidence.of("steered"):
        calls = evidence.calls.get(execution.id, [])
        happened = [change.cause for change in execution.history if change.actor == OPERATOR]
        happened = [verb for cause in happened for verb in _CAUSES if cause == _CAUSES[verb]]
        happened += ["skip" for task in execution.tasks if task.status == "SKIPPED"]
        if happened not in endings.possible_verbs(execution, calls):
            yield f"the operator of {execution.id} was told {calls}, and what happened is {happened}"
        if any(call.answer == "not found" and not execution.gone_by(call.answered_at) for call in calls):
            yield f"the operator of {execution.id} was told that it does not exist"
    for delivery, execution in evidence.of("approval"):
        calls = evidence.calls.get(execution.id, [])
        if calls and not any(len(verbs) == 1 for verbs in endings.possible_verbs(execution, calls)):
            yield f"of the hook calls to {execution.id}, not exactly one won: {calls}"
        for task in execution.completed:
            run, script = evidence.runs.get(task.result), delivery.order.script
            if run and task.step == "ask" and (run.resumed_by is None) != (script == "expire"):
                yield f"{execution.id} went on with the resume data {run.resumed_by}, under the script {script}"
    for verb, cause in (("release", "released"), ("discard", "discarded")):
        begun = [id for id, its_verb in evidence.operations_begun.items() if its_verb == verb]
        counted = sum(evidence.operations.get(id, 0) for id in begun)
        if counted != (real := sum(execution.times(cause) for _, execution in evidence.of("held"))):
            yield f"operations count {counted} executions as {cause}, and {real} were"


@rule
def nothing_starts_before_its_time(evidence):
    for delivery, execution in evidence.of("delayed"):
        runs = evidence.runs_of[execution.id]
        due = {"first": delivery.start_at}
        for task in execution.completed:
            if task.step == "first":
                due["last"] = task.ended_at + DELAY_SECONDS * 1_000_000
        for run in runs:
            if run.began_at < due.get(run.step, 1 << 62):
                yield f"{run.step} of {execution.id} began before it was due"
    for delivery, execution in evidence.of("held"):
        for off_at, on_at in evidence.times_off:
            if off_at <= delivery.sent_at and delivery.acknowledged_at <= on_at:
                released = execution.times("released")
                if any(run.began_at < on_at or not released for run in evidence.runs_of[execution.id]):
                    yield f"{execution.id} came while its deployment was off, and ran before a release"


@rule
def no_limit_is_exceeded(evidence):
    for name, (size, peak) in limits.peaks(evidence).items():
        if peak > size:
            yield f"{name} of {size} let {peak} through"


@rule
def nothing_is_collected_early(evidence):
    for id, execution in evidence.executions.items():
        due = (execution.ended_at or 1 << 62) + RETENTION_SECONDS * 1_000_000
        if execution.collected_at and execution.collected_at < due:
            yield f"{id} was collected before its period had passed"


@rule
def nothing_is_stuck(evidence):
    for id, execution in evidence.executions.items():
        if execution.ended_at is None:
            yield f"{id} of {execution.deployment} is still {execution.status}, after {execution.history[-1:]}"
    yield from (
        f"delivery {n} was never answered" for n, each in evidence.deliveries.items() if not each.receipts
    )
    yield from (f"{count} rows are left in {table}" for table, count in evidence.pending.items())


@rule
def headrace_check_finds_nothing(evidence):
    for problems in evidence.audits:
        yield from (f"{each['rule']}: {each['execution_id']}: {each['message']}" for each in problems)


@rule
def no_service_goes_wrong(evidence):
    yield from evidence.mishaps
