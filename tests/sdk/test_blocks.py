"""What a definition with structure is offered as, and what is refused as it is written."""

from contextlib import ExitStack
from datetime import timedelta
from enum import Enum

import pytest

from headrace import Concurrency, InvalidArgument, Rate, Source, Workflow
from headrace.client.deployments import _step_names
from headrace.v1 import workflows_pb2 as pb
from headrace.v1.workers_pb2 import Hello, WorkRequest
from headrace_worker.offers import declared_sources, offer_of


def nothing(ctx):
    return None


def add(flow, *names):
    for name in names:
        flow.step(nothing, name=name)


def fill(flow, block, *names):
    with block:
        add(flow, *names)


def refused(message):
    return pytest.raises(InvalidArgument, match=f"^(in )?workflow 'flow'(?!.*'flow').*{message}")


@pytest.fixture
def flow():
    flow = Workflow("flow")
    add(flow, "first")
    return flow


def test_every_kind_of_block_is_offered_as_written(flow):
    size = Enum("Size", {"LARGE": "large"})
    with flow.parallel():
        fill(flow, flow.sequence(), "a", "b")
        with flow.switch("first") as on:
            fill(flow, on.case(size.LARGE, 2.0, True, None), "c")
            fill(flow, on.default(), "d")
    with flow.for_each("b", concurrency=5, max_failures=2):
        fill(flow, flow.repeat(until="e", max_iterations=9), "e")

    _, both, loop = nodes = offer_of(flow).workflow.nodes

    in_order, switch = both.parallel.nodes
    assert [node.step.name for node in in_order.sequence.nodes] == ["a", "b"]
    assert switch.switch.step == "first"
    assert [(case.values[:], case.nodes[0].step.name) for case in switch.switch.cases] == [
        ([b'"large"', b"2", b"true", b"null"], "c"),
        ([], "d"),
    ]
    assert (loop.for_each.step, loop.for_each.concurrency, loop.for_each.max_failures) == ("b", 5, 2)
    repeat = loop.for_each.nodes[0].repeat
    assert (repeat.until, repeat.max_iterations) == ("e", 9)
    assert list(_step_names(nodes)) == ["first", *"abcde"]


def test_children_cleanups_and_limits_are_offered():
    flow = Workflow("flow", concurrency=Concurrency(2, key="a.b"), rate=Rate(3, per="1m"))
    flow.child(Workflow("invoice"), rate=Rate(4, key="c"))
    flow.child("invoice", input="invoice", name="again", concurrency=Concurrency(1))
    assert flow.undo("invoice", name="void", optional=True)(nothing) is nothing
    assert flow.on_failure(nothing) is nothing

    offered = offer_of(flow).workflow

    first, again = (node.step for node in offered.nodes)
    assert (first.name, first.child) == ("invoice", pb.Child(deployment="invoice"))
    assert (again.name, again.child) == ("again", pb.Child(deployment="invoice", input="invoice"))
    assert first.rate == pb.Rate(limit=4, per=timedelta(seconds=1), key="c")
    assert again.concurrency == pb.Concurrency(limit=1)
    assert offered.concurrency == pb.Concurrency(limit=2, key="a.b")
    assert offered.rate == pb.Rate(limit=3, per=timedelta(minutes=1))
    assert [(undo.of, undo.step.name, undo.step.optional) for undo in offered.undos] == [
        ("invoice", "void", True)
    ]
    assert offered.on_failure.name == "nothing"


def test_sources_that_steer_or_stand_alone_are_declared_once():
    own, stops, alone = Source("own"), Source("stops", correlate="order.id"), Source("alone")
    flow = Workflow("flow", source=own, key="id", cancel_on=[stops, "named"], pause_on="holds")
    add(flow, "first")

    offer, declared = offer_of(flow), declared_sources([flow], [own, alone, stops])

    assert (offer.key, offer.cancel_on, offer.pause_on) == ("id", ["stops", "named"], ["holds"])
    assert [(source.name, source.settings.correlate) for source in declared] == [
        ("alone", ""),
        ("stops", "order.id"),
    ]
    assert [source.name for source in declared_sources([flow], [])] == ["stops"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"concurrency": 5}, "give a Concurrency"),
        ({"rate": 5}, "give a Rate"),
        ({"key": "a..b"}, "give a dotted path"),
        ({"cancel_on": "stops"}, "cancel_on needs a key"),
        ({"key": "id", "pause_on": Source("holds")}, "'holds' of pause_on has no correlation key"),
        ({"key": "id", "pause_on": [7]}, "7 cannot name a source"),
        ({"key": "id", "cancel_on": ["a", "b"], "pause_on": Source("b", correlate="id")}, "'b' is in both"),
    ],
)
def test_bad_workflow_options_are_refused(options, message):
    with refused(message):
        Workflow("flow", **options)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (
            lambda f: fill(f, f.switch("later")),
            r"switch\('later'\) reads 'later', which names no earlier step",
        ),
        (lambda f: fill(f, f.for_each("inner"), "inner"), "reads 'inner', which names no earlier step"),
        (lambda f: fill(f, f.for_each(nothing), "a"), "names no earlier step; the steps so far are first"),
        (lambda f: fill(f, f.repeat(until="first"), "a"), r"repeat\(until='first'\) names no step inside it"),
        (lambda f: fill(f, f.repeat(until="typo"), "a"), "'typo'. names no step inside it"),
        (lambda f: f.child("other", input="typo"), "child 'other' reads 'typo'"),
        (lambda f: f.child(7), "7 cannot name a workflow"),
        (lambda f: f.child("first"), "two steps named 'first'"),
        (lambda f: f.child("other", retries=3), "'retries' is not an option"),
        (lambda f: f.undo("typo")(nothing), r"undo\('typo'\) names no earlier step"),
        (lambda f: f.undo(nothing), "give the name of a step"),
        (lambda f: f.undo(None), "give the name of a step"),
        (lambda f: f.undo("first", name="first")(nothing), "two steps named 'first'"),
        (lambda f: [f.undo("first", name=name)(nothing) for name in "ab"], "'first' has two undo steps"),
        (lambda f: [f.on_failure(name=name)(nothing) for name in "ab"], "two on_failure steps, 'a' and 'b'"),
        (lambda f: fill(f, f.parallel()), r"parallel\(\) after step 'first' is empty"),
        (lambda f: fill(f, f.sequence()), r"sequence\(\) after step 'first' is empty"),
        (lambda f: fill(f, f.switch("first")), "is empty; put a case in it"),
        (lambda f: fill(f, f.for_each("first")), r"for_each\('first'\) .* is empty"),
        (lambda f: fill(f, f.repeat(until="a")), r"repeat\(until='a'\) .* is empty"),
        (lambda f: fill(f, f.switch("first"), "a"), "step 'a' is directly inside .* put it in a case"),
        (lambda f: f.for_each("first", concurrency=0), "concurrency of for_each.* is 0"),
        (lambda f: f.for_each("first", max_failures=-1), "max_failures of for_each.* is -1"),
        (lambda f: f.repeat(until="a", max_iterations=0), "max_iterations of repeat.* is 0"),
        (lambda f: f.step(concurrency=5), "give a Concurrency"),
    ],
)
def test_a_bad_definition_names_the_workflow_and_what_is_at_fault(flow, write, message):
    with refused(message):
        write(flow)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda f, on: fill(f, on.case("x")), r"""case\("x"\) in switch\('first'\) is empty"""),
        (lambda f, on: on.case(), "has no values"),
        (lambda f, on: on.case([1, 2]), r"a case's value is \[1,2\]"),
        (lambda f, on: on.case(object()), "cannot be encoded as JSON"),
        (lambda f, on: [fill(f, on.case(v), f"s{v}") for v in (1, 1.0)], "give each value one case"),
        (lambda f, on: [fill(f, on.default(), name) for name in "ab"], r"both default\(\) and default\(\)"),
    ],
)
def test_a_bad_case_is_refused(flow, write, message):
    with refused(message), flow.switch("first") as on:
        write(flow, on)


def test_a_case_belongs_to_its_own_switch(flow):
    with (
        refused("not directly inside its switch"),
        flow.switch("first") as outer,
        outer.default(),
        flow.switch("first"),
    ):
        outer.case(1)


def test_a_block_cannot_read_another_branch(flow):
    with flow.parallel():
        add(flow, "beside")
        with refused("'beside', which is in another branch"):
            fill(flow, flow.for_each("beside"), "a")


def test_a_switch_cannot_go_by_a_list_of_items(flow):
    fill(flow, flow.for_each("first"), "each")

    with refused("'each' gives a list"):
        fill(flow, flow.switch("each"))


def nest(depth):
    flow = Workflow("flow")
    with ExitStack() as blocks:
        for _ in range(depth):
            blocks.enter_context(flow.sequence())
        add(flow, "deep")
    return flow


@pytest.mark.parametrize(("setting", "limit"), [("", 32), ("2", 2), ("45", 45)])
def test_blocks_nest_up_to_the_limit_and_still_travel(monkeypatch, setting, limit):
    monkeypatch.setenv("HEADRACE_BLOCK_DEPTH", setting)

    sent = WorkRequest(hello=Hello(offers=[offer_of(nest(limit))])).SerializeToString()

    assert list(_step_names(WorkRequest.FromString(sent).hello.offers[0].workflow.nodes)) == ["deep"]
    with refused(rf"sequence\(\) is nested {limit + 1} deep, and the limit is {limit}"):
        nest(limit + 1)


@pytest.mark.parametrize("setting", ["0", "46", "deep"])
def test_a_bad_depth_setting_is_refused(monkeypatch, setting):
    monkeypatch.setenv("HEADRACE_BLOCK_DEPTH", setting)

    with refused(f"HEADRACE_BLOCK_DEPTH is '?{setting}"):
        Workflow("flow")


@pytest.mark.parametrize(
    "then",
    [
        lambda f: add(f, "a"),
        lambda f: f.child("a"),
        lambda f: f.on_failure(nothing),
        Workflow.sequence,
        offer_of,
    ],
)
def test_a_block_without_with_is_refused(flow, then):
    flow.parallel()

    with refused(r"parallel\(\) was called without `with`"):
        then(flow)


def test_a_block_cannot_be_entered_twice(flow):
    fill(flow, block := flow.parallel(), "a")

    with refused("is used twice"):
        fill(flow, block, "b")


def test_a_workflow_whose_block_ended_in_an_error_is_not_offered(flow):
    with pytest.raises(KeyError), flow.parallel():
        raise KeyError

    with refused("ended in an error"):
        offer_of(flow)


def test_cleanup_alone_is_no_workflow():
    flow = Workflow("flow")
    flow.on_failure(nothing)

    with refused("has no steps"):
        offer_of(flow)
