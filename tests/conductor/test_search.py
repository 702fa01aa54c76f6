"""Finding workflows, among a fixed set."""

import json

import pytest
from conductor.client.http.models.correlation_ids_search_request import CorrelationIdsSearchRequest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.errors import InvalidArgument
from headrace.v1.workers_pb2 import Offer, PutDeploymentRequest
from headrace_conductor import core, search
from headrace_conductor.queries import read_query
from tests.conductor.shapes import task
from tests.conductor.stock import refused

ORDER = ["done", "failed", "asking", "paused", "second", "inline", "parent", "child"]


@pytest.fixture(scope="module")
def stored(shared, shared_stock):
    """Ids by label. Each starts a second after the one before, but for the child."""
    stock, ids = shared_stock, {}
    stock.register(task("a", retryCount=0), name="orders", failureWorkflow="$workflow.input.none")
    stock.register(task("ask", "HUMAN"), name="orders", version=2)
    stock.register("b", name="orders.v1")
    stock.register(task("sub", "SUB_WORKFLOW", subWorkflowParam={"name": "orders.v1"}), name="it's outer")

    def start(label, name="orders", **fields):
        shared.advance(1)
        ids[label] = stock.get(stock.start(name, **fields)).workflow_id

    start("done", version=1, correlation_id="x", input={"city": "Oslo"})
    stock.finish("a", output={"total": 10**30})
    start("failed", version=1, correlation_id="y and z")
    stock.fail("a")
    start("asking", correlation_id="x")
    start("paused")
    stock.workflows.pause_workflow(ids["paused"])
    start("second", version=1)
    start("inline", correlation_id="x", workflow_def={"name": "orders", "tasks": [task("c")]})
    start("parent", "it's outer", correlation_id="x")
    ids["child"] = stock.get(ids["parent"]).tasks[0].sub_workflow_id
    stock.workflows.terminate_workflow(ids["child"])
    stock.reach(ids["parent"], "TERMINATED X")
    native = {"pool": "others", "nodes": [{"step": {"name": "only"}}]}
    shared.call(
        core.PUT_DEPLOYMENT, PutDeploymentRequest(offer=Offer(deployment="orders.v3", workflow=native))
    )
    shared.native.deliver("orders.v3", {"correlationId": "x"})
    return ids


@pytest.fixture
def find(shared_stock, stored):
    def find(query=None, **options):
        labels = {id: label for label, id in stored.items()}
        return [
            labels[one.workflow_id] for one in shared_stock.workflows.search(query=query, **options).results
        ]

    return find


@pytest.fixture(params=["by deployment", "among all"])
def either_way(request, monkeypatch):
    if request.param == "among all":
        monkeypatch.setattr(search, "_MOST_DEPLOYMENTS", 0)


def test_each_clause_narrows_a_search(find, stored, shared_stock, either_way):
    third = shared_stock.get(stored["asking"]).start_time
    for query, labels in {
        "": " ".join(ORDER),
        "workflowType = orders": "done failed asking paused second inline",
        """workflowType IN ("it's outer", 'orders.v1', none)""": "parent child",
        "workflowType='orders' and version=2": "asking paused",
        "status = RUNNING": "asking second inline",
        "status IN (PAUSED,COMPLETED)": "done paused",
        "status = FAILED": "failed",
        "status = TERMINATED": "parent child",
        "status = FAILED AND status = PAUSED": "",
        "correlationId = x AND workflowType = orders": "done asking inline",
        'correlationId = "y and z"': "failed",
        "correlationId = X": "",
        f"workflowId IN ({stored['done']}, {stored['failed']}, none) AND correlationId = x": "done",
        "workflowId = none": "",
        f"startTime < {third}": "done failed",
        f"startTime > {third} AND startTime <= {third + 2000}": "paused second",
    }.items():
        assert sorted(find(query), key=ORDER.index) == labels.split(), query


def test_free_text_is_looked_for_in_inputs_outputs_and_reasons(find):
    assert [find(free_text=text) for text in ("oslo AND total*", '"it broke"', "oslo broke")] == [
        ["done"],
        ["failed"],
        [],
    ]


def test_pages_come_newest_first_with_a_total(find, shared_stock, shared, stored):
    query = "workflowType = orders"
    pages = [find(query, start=start, size=4) for start in (0, 4, 8)]
    assert pages == [["inline", "second", "paused", "asking"], ["failed", "done"], []]
    asked = {"query": query, "size": 1, "sort": "startTime:ASC"}
    answer = shared_stock.workflows.api_client.rest_client.GET(
        f"{shared.url}/workflow/search", query_params=asked
    ).json()
    [done] = answer["results"]
    assert (answer["totalHits"], done["workflowId"], done["version"]) == (6, stored["done"], 1)
    assert (json.loads(done["output"]), done["endTime"][-1]) == ({"total": 10**30}, "Z")


def test_a_search_that_would_look_at_too_much_is_refused(find, monkeypatch):
    monkeypatch.setattr(search, "BUDGET", 2)
    assert find("workflowType = orders", size=2) == ["inline", "second"]
    assert find("status = COMPLETED") == ["done"]
    with refused(400, "narrow it"):
        find(free_text="oslo")


def test_running_and_correlated_workflows(shared_stock, stored):
    flows, api = shared_stock.workflows, shared_stock.workflows.workflowResourceApi

    def ids(*labels):
        return [stored[label] for label in labels]

    def listed(found):
        return {key: [one.workflow_id for one in some] for key, some in found.items()}

    assert api.get_running_workflow("orders") == ids("inline", "second")
    assert api.get_running_workflow("orders", version=2) == ids("paused", "asking")
    assert listed(flows.get_by_correlation_ids("orders", ["x", "w"])) == {
        "x": ids("inline", "asking"),
        "w": [],
    }
    [failed] = api.get_workflows2("orders", "y and z", include_closed=True, include_tasks=True)
    assert [row.status for row in failed.tasks] == ["FAILED"]
    batch = CorrelationIdsSearchRequest(["x"], ["orders", "it's outer"])
    assert listed(flows.get_by_correlation_ids_in_batch(batch, True)) == {
        "x": ids("parent", "inline", "asking", "done")
    }


def test_a_native_execution_is_no_workflow(shared_stock, shared, stored):
    [execution] = shared.native.executions.list(deployment="orders.v3")
    for id in (execution.id, shared.native.executions.get(stored["failed"]).cleanup_id):
        with refused(404, "not of a Conductor workflow"):
            shared_stock.workflows.terminate_workflow(id)


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("status = DONE", "no status 'DONE'"),
        ("owner = me", "cannot search by 'owner'"),
        ("status = FAILED OR status = PAUSED", "cannot be read"),
        ("version > 1", "use = or IN"),
        ("startTime > today", "milliseconds"),
    ],
)
def test_a_query_that_cannot_be_answered_is_refused(query, words):
    with pytest.raises(InvalidArgument, match=words):
        read_query(query)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.sets(st.text(" ,()'=aAND\n", max_size=8), min_size=1, max_size=3))
def test_a_quoted_value_stays_one_value(keys):
    listed = ",".join(f'"{key}"' for key in keys)
    assert read_query(f"correlationId IN ({listed}) AND version = 1").values == {
        "correlationId": keys,
        "version": {"1"},
    }
