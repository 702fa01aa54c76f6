import asyncio

from examples import builds


async def test_each_repository_builds_one_push_at_a_time_and_waits_for_no_other(headrace, monkeypatch):
    made, may_go_on = {1: [], 2: []}, asyncio.Event()

    async def make(target, push):
        repository = push["repository"]["id"]
        made[repository].append(push["after"])
        if repository == 1:
            await may_go_on.wait()
        return target

    monkeypatch.setattr(builds, "make", make)
    headrace.register(builds.builds)
    executions, ids = headrace.client.executions, {}
    for repository, commit in [(1, "a"), (1, "b"), (1, "c"), (2, "x"), (2, "y")]:
        receipt = await headrace.post("builds", {"repository": {"id": repository}, "after": commit})
        [ids[commit]] = receipt.execution_ids

    await executions.wait(ids["y"])
    assert made == {1: ["a"], 2: [*"xxxxyyyy"]}
    assert "repository.id = 1" in str((await executions.get(ids["b"])).waiting_on[0])
    may_go_on.set()

    assert (await executions.wait(ids["c"])).output == "release"
    assert made[1] == [*"aaaabbbbcccc"]
