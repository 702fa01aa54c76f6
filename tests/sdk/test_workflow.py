from datetime import timedelta
from functools import partial

import pytest

from headrace import InvalidArgument, Retry, Workflow


def plain(ctx):
    return "plain"


def generator(ctx):
    yield


async def async_generator(ctx):
    yield


def test_steps_keep_their_order_and_stay_ordinary_functions():
    flow = Workflow("flow")

    assert flow.step(name="z")(plain) is plain
    assert flow.step(plain) is plain
    flow.step(name="a")(partial(lambda extra, ctx: extra, 1))

    assert list(flow.steps) == ["z", "plain", "a"]


def test_the_source_is_named_like_the_workflow_unless_given():
    assert Workflow("flow").source.name == "flow"
    assert Workflow("flow", source="github").source.name == "github"


def test_bad_names_are_refused_where_they_are_written():
    with pytest.raises(InvalidArgument, match="'my flow' cannot name a workflow"):
        Workflow("my flow")
    with pytest.raises(InvalidArgument, match="'' cannot name a source"):
        Workflow("flow", source="")
    with pytest.raises(InvalidArgument, match="'<lambda>' cannot name a step"):
        Workflow("flow").step(lambda ctx: None)


def test_two_steps_cannot_share_a_name():
    flow = Workflow("flow")
    flow.step(plain)

    with pytest.raises(InvalidArgument, match="'flow' has two steps named 'plain'; rename one"):
        flow.step(name="plain")(lambda ctx: None)
    assert flow.steps["plain"].function is plain


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("charge", "not a function; to name a step, use name="),
        (generator, "is a generator"),
        (async_generator, "is a generator"),
        (lambda: None, "must take one argument"),
        (lambda ctx, other: None, "must take one argument"),
    ],
)
def test_what_cannot_be_a_step_is_refused(function, message):
    with pytest.raises(InvalidArgument, match=message):
        Workflow("flow").step(function)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"retry": 3}, "give a Retry"),
        ({"heartbeat_timeout": 30}, "not a duration"),
        ({"heartbeat_timeout": "1ms"}, "at least 100ms"),
    ],
)
def test_bad_step_options_are_refused(options, message):
    with pytest.raises(InvalidArgument, match=message):
        Workflow("flow").step(**options)


def test_a_step_has_the_documented_defaults():
    flow = Workflow("flow")
    flow.step(plain)

    assert flow.steps["plain"].options.heartbeat_timeout == timedelta(seconds=30)
    assert vars(flow.steps["plain"].options.retry) == {
        "attempts": 6,
        "delay": timedelta(seconds=2),
        "backoff": "exponential",
        "max_delay": timedelta(hours=1),
        "jitter": 0.1,
        "jitter_time": timedelta(),
    }


@pytest.mark.parametrize(
    ("option", "value"),
    [
        *(("attempts", value) for value in (0, 2.5, True, "3", 10**30)),
        *(("jitter", value) for value in (-0.1, 2, float("nan"), "10%")),
        ("backoff", "quadratic"),
        ("delay", 2),
        ("max_delay", "soon"),
    ],
)
def test_a_bad_retry_names_the_option_and_its_value(option, value):
    with pytest.raises(InvalidArgument) as refused:
        Retry(**{option: value})

    assert str(refused.value).startswith(f"{option} is {value!r}")
