"""The chaos run's checker passes a sound record, and each of its rules catches a doctored one."""

import pytest
from msgspec.structs import replace

from tests.chaos.record import SECOND, Record
from tests.long.chaos import plan, rules
from tests.long.chaos.evidence import OPERATOR, Call, Change, Event
from tests.long.chaos.faults import KINDS
from tests.long.chaos.workflows import ITEMS, SLOTS, STARTS


def alter(struct, **fields):
    for name, value in fields.items():
        setattr(struct, name, value)


def again(tasks, place, **fields):
    tasks.append(replace(tasks[place], **fields))


def run_again(evidence, id, **fields):
    evidence.runs["again"] = replace(evidence.runs[id], id="again", **fields)


# For each rule: words of the breach, and how to bring it about, given the evidence and its executions.
DOCTORED = {
    "nothing acknowledged is lost": [
        ("has the receipt", lambda e, x: e.events.pop(0)),
        ("has the receipt", lambda e, x: e.deliveries[0].receipts.append(("other", ("other",)))),
        ("with the body", lambda e, x: alter(e.events[0][0], body=b"{}")),
        ("lacks its execution", lambda e, x: x.pop("plain")),
        ("is not stored", lambda e, x: e.operations.clear()),
    ],
    "no delivery runs twice": [
        ("stored 2 times", lambda e, x: e.events[0].append(Event("other", (), None))),
        ("belongs to no delivery", lambda e, x: x.update(twin=replace(x["plain"], id="twin"))),
    ],
    "no result is recorded twice": [
        (
            "2 results of long",
            lambda e, x: alter(x["slow"].tasks[0], status="COMPLETED", result="slow/long/1"),
        ),
        ("recorded 2 times", lambda e, x: again(x["plain"].tasks, 0, step="other")),
    ],
    "no stale result is recorded": [
        ("result of attempt 1", lambda e, x: alter(x["slow"].tasks[1], result="slow/long/1")),
        ("on another as", lambda e, x: alter(e.runs["plain/first/1"], worker="another")),
        ("result of attempt 1", lambda e, x: alter(e.runs["steered/last/1"], began_at=0)),
        ("no such run returned", lambda e, x: alter(e.runs["plain/first/1"], returned=False)),
        ("no such run returned", lambda e, x: alter(x["plain"].tasks[0], result="made up")),
        ("did not give it", lambda e, x: x["child"].tasks.clear()),
    ],
    "each attempt starts once": [
        ("started 2 times", lambda e, x: run_again(e, "plain/first/1")),
        ("ran, and is not stored", lambda e, x: run_again(e, "plain/first/1", attempt=2)),
        ("ran, and is not stored", lambda e, x: run_again(e, "plain/first/1", execution="unknown")),
    ],
    "steps are given what is stored": [
        ("read 99", lambda e, x: alter(e.runs["child/first/1"], n=99)),
        ("and 99", lambda e, x: alter(e.runs["approval/ask/1"], resumed_by=99)),
        ("a result that is not stored", lambda e, x: alter(e.runs["slow/last/1"], saw=["slow/long/1"])),
        ("2 idempotency keys", lambda e, x: alter(e.runs["slow/long/2"], idempotency_key="other")),
    ],
    "each ends as it should": [
        ("ended STEP_TIMED_OUT", lambda e, x: alter(x["plain"], reason="STEP_TIMED_OUT")),
        ("not CANCELLED_BY_OPERATOR", lambda e, x: alter(e.calls["steered"][1], answer="refused")),
        ("ended CANCELLED_BY_HOOK", lambda e, x: alter(x["approval"], reason="CANCELLED_BY_HOOK")),
        ("no result of in_thread", lambda e, x: x["plain"].tasks.pop()),
        ("of saga did []", lambda e, x: x.pop("cleanup")),
        ("of saga did [['tell'", lambda e, x: x["cleanup"].tasks.reverse()),
        ("of parent did", lambda e, x: x.update(twin=replace(x["child"], id="twin"))),
    ],
    "only an operator revives": [
        (
            "SUCCEEDED to RUNNING",
            lambda e, x: x["plain"].history.append(Change("RUNNING", "taken", "worker")),
        ),
    ],
    "answers agree with the record": [
        ("is ['retry']", lambda e, x: x["steered"].history.pop(0)),
        (
            "'retry', 'retry'",
            lambda e, x: x["steered"].history.append(Change("WAITING", "retried", OPERATOR)),
        ),
        ("what happened is", lambda e, x: alter(e.calls["steered"][1], answer="refused")),
        ("does not exist", lambda e, x: e.calls["steered"].append(Call("fail", "not found", 0))),
        ("not exactly one won", lambda e, x: alter(e.calls["approval"][1], answer="done")),
        ("not exactly one won", lambda e, x: alter(e.calls["approval"][0], answer="not found")),
        ("resume data None", lambda e, x: alter(e.runs["approval/ask/1"], resumed_by=None)),
        ("count 2 executions as released", lambda e, x: e.operations.update(operation=2)),
    ],
    "nothing starts before its time": [
        ("first of delayed", lambda e, x: alter(e.deliveries[1], start_at=2 * SECOND)),
        ("last of delayed", lambda e, x: alter(e.runs["delayed/last/1"], began_at=2 * SECOND)),
        ("before a release", lambda e, x: e.times_off.append((0, 2 * SECOND))),
        ("before a release", lambda e, x: x["held"].history.pop(0)),
    ],
    "nothing is collected early": [
        ("before its period", lambda e, x: alter(x["plain"], collected_at=11 * SECOND)),
        ("before its period", lambda e, x: alter(x["plain"], ended_at=None)),
    ],
    "nothing is stuck": [
        ("is still RUNNING", lambda e, x: alter(x["slow"], status="RUNNING", ended_at=None)),
        ("never answered", lambda e, x: e.deliveries[0].receipts.clear()),
        ("left in gates", lambda e, x: e.pending.update(gates=1)),
    ],
    "headrace check finds nothing": [
        (
            "no job",
            lambda e, x: e.audits.append([{"rule": "jobs", "execution_id": "x", "message": "no job"}]),
        ),
    ],
    "no service goes wrong": [("exited", lambda e, x: e.mishaps.append("worker-1 exited with 1"))],
}
LIMITS = "no limit is exceeded"


def broken(record):
    return {name: lines for name, lines in rules.check(record.evidence).items() if lines}


def test_a_sound_record_breaks_no_rule():
    assert broken(Record()) == {}


def test_every_rule_is_tried_here():
    assert {*DOCTORED, LIMITS} == set(rules.RULES)


@pytest.mark.parametrize(
    ("name", "words", "doctor"), [(name, *case) for name, cases in DOCTORED.items() for case in cases]
)
def test_a_doctored_record_is_caught(name, words, doctor):
    record = Record()
    doctor(record.evidence, record.evidence.executions)

    assert words in "\n".join(broken(record)[name])


@pytest.mark.parametrize("over", [0, 1])
@pytest.mark.parametrize(
    ("source", "size", "steps", "apart"),
    [
        ("narrow_step", SLOTS, ["first"], 0),
        # These steps do not overlap. Their executions do, and their periods.
        ("narrow_flow", SLOTS, ["first", "last"], SECOND // 5),
        ("metered", STARTS, ["first"], SECOND // 10),
    ],
)
def test_a_limit_may_be_reached_and_not_passed(source, size, steps, apart, over):
    record = Record()
    for number in range(size + over):
        execution = record.deliver(source, id=f"{source} {number}")
        for place, step in enumerate(steps):
            record.attempt(execution, step, number * apart + place * 5 * SECOND)

    assert list(broken(record)) == [LIMITS] * over


@pytest.mark.parametrize("over", [0, 1])
def test_a_loop_may_not_open_more_items_than_its_limit(over):
    record = Record()
    fan = record.deliver("fan", "first", "beside", "last")
    for index in range(ITEMS):
        record.attempt(fan, "item", SECOND * (index == 0 and not over), index=index)

    assert list(broken(record)) == [LIMITS] * over


def test_an_abandoned_attempt_and_another_key_may_overlap_a_full_limit():
    record = Record()
    for number in range(SLOTS):
        execution = record.deliver("narrow_step", id=f"lost {number}")
        record.attempt(execution, "first", 0, status="TIMED_OUT").ended_at = 9 * SECOND
        record.attempt(execution, "first", SECOND, attempt=2)
    record.deliver("narrow_step", "first", group=1)

    assert broken(record) == {}


def test_a_call_repeated_after_its_execution_was_collected_may_have_counted():
    record = Record()
    record.evidence.executions["steered"].collected_at = 40 * SECOND
    alter(record.evidence.calls["steered"][1], answer="not found", answered_at=41 * SECOND)

    assert broken(record) == {}


def test_a_seed_fixes_the_plan_and_a_full_one_has_everything():
    faults, orders = plan.faults(1, 200), plan.orders(1, 5000)

    assert (faults, orders) == (plan.faults(1, 200), plan.orders(1, 5000))
    assert faults != plan.faults(2, 200) and orders != plan.orders(2, 5000)
    assert len(faults) == 200 and {fault.kind for fault in faults} == set(KINDS)
    assert {order.source for order in orders} == {*plan.MIX, "payment"}
