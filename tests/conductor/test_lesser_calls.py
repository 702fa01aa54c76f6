"""The calls that the stock client's usual classes do not make, and updates of rows that take none."""

from tests.conductor.forms import child, fork, loop
from tests.conductor.shapes import statuses, task


async def test_tasks_queues_polls_and_whole_workflows_are_listed_and_removed_in_bulk(rest):
    ended = await rest.start([task("a"), task("b")])
    await rest.finish("a")
    await rest.finish("b")
    live = await rest.call("POST", "/workflow", {"name": "flow", "taskToDomain": {"b": "eu"}})
    await rest.finish("a")

    async def listed(**query):
        page = await rest.call("GET", f"/workflow/{live}/tasks", **query)
        return page["totalHits"], [row["referenceTaskName"] for row in page["results"]]

    assert await listed(status="SCHEDULED") == (1, ["b"])
    assert await listed(status="SCHEDULED,COMPLETED", count=1) == (2, ["a"])
    assert await listed(start=1) == (2, ["b"])
    sizes = [await rest.call("GET", "/tasks/queue/size", taskType="b", domain=one) for one in ("eu", "")]
    assert sizes == [1, 0]
    assert [poll["queueName"] for poll in await rest.call("GET", "/tasks/queue/polldata/all")] == ["a", "b"]
    [found] = (await rest.call("GET", "/workflow/search-v2", query="status = RUNNING"))["results"]
    assert (found["workflowId"], statuses(found)) == (live, [("a", "COMPLETED"), ("b", "SCHEDULED")])

    answer = await rest.call("DELETE", "/workflow/bulk/remove", [ended, live])

    assert (answer["bulkSuccessfulResults"], list(answer["bulkErrorResults"])) == ([ended], [live])
    await rest.call("GET", f"/workflow/{ended}", expect=404)


async def test_a_row_that_ends_with_other_tasks_refuses_an_update(rest):
    id = await rest.start(
        [loop("loop", None, *fork("fork", [child("sub", [task("a")])]), inputs={"_items": [1]})]
    )
    await rest.take("a")
    before = await rest.get(id)
    still_open = [row for row in before["tasks"] if row["status"] == "IN_PROGRESS"]
    assert [row["taskType"] for row in still_open] == ["DO_WHILE", "SUB_WORKFLOW", "JOIN"]

    for row in still_open:
        await rest.call("POST", "/tasks", {"taskId": row["taskId"], "status": "COMPLETED"}, expect=409)
        await rest.call("POST", f"/tasks/{id}/{row['referenceTaskName']}/FAILED", {}, expect=409)

    assert statuses(await rest.get(id)) == statuses(before)
