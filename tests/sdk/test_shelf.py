import asyncio

import pytest

from headrace import NotFound
from headrace_worker.shelf import InputName, Shelf


class Scene:
    """A shelf of 100 bytes, whose fetches end when `turn` is awaited."""

    def __init__(self):
        self.shelf = Shelf(self._fetch, 100)
        self.fetched, self.started, self.failed, self.cancelled, self.claims = [], [], [], [], {}

    def ask(self, task, **sizes):
        def done(error):
            (self.failed if error else self.started).append(task)

        self.claims[task] = self.shelf.claim({InputName(name): size for name, size in sizes.items()}, done)
        if not self.claims[task].done:
            self.started.append(task)

    async def end(self, *tasks):
        for task in tasks:
            self.shelf.release(self.claims[task])
        await self.turn()

    async def turn(self):
        for _ in range(10):
            await asyncio.sleep(0)

    async def _fetch(self, name):
        self.fetched.append(name.execution_id)
        if name.execution_id == "gone":
            raise NotFound("gone")
        if name.execution_id == "slow":
            try:
                await asyncio.Event().wait()
            finally:
                self.cancelled.append("slow")
        return name.execution_id.encode()


@pytest.fixture
def scene():
    return Scene()


async def test_a_shared_input_is_fetched_and_counted_once(scene):
    for task in range(1000):
        scene.ask(task, body=40, items=40)
    scene.ask("other", own=20)
    await scene.turn()

    assert scene.fetched == ["body", "items", "own"]
    assert scene.started == [*range(1000), "other"]
    assert scene.claims[999].data == {InputName("body"): b"body", InputName("items"): b"items"}


async def test_a_task_whose_inputs_are_here_starts_at_once(scene):
    scene.ask("first", body=40)
    await scene.turn()
    await scene.end("first")
    before = asyncio.all_tasks()

    scene.ask("second", body=40)

    assert (scene.started, scene.fetched, asyncio.all_tasks()) == (["first", "second"], ["body"], before)


async def test_the_least_recently_used_makes_room(scene):
    for name in "abacab":
        scene.ask(name, **{name: 40})
        await scene.turn()
        await scene.end(name)

    assert scene.fetched == ["a", "b", "c", "b"]


async def test_a_full_shelf_serves_in_order(scene):
    scene.ask("holder", a=60)
    scene.ask("large", b=95)
    scene.ask("small", c=10)
    await scene.turn()
    assert scene.started == ["holder"]

    await scene.end("holder")
    assert scene.started == ["holder", "large"]

    await scene.end("large")
    assert scene.started == ["holder", "large", "small"]


async def test_sharers_pass_the_line_but_cannot_starve_it(scene):
    scene.ask("holder", a=60)
    scene.ask("waiter", b=60)
    scene.ask("sharer", a=60)
    await scene.turn()
    await scene.end("holder")
    scene.ask("late", a=60)
    await scene.turn()
    assert scene.started == ["holder", "sharer"]

    await scene.end("sharer")
    assert scene.started == ["holder", "sharer", "waiter"]


async def test_two_loops_that_do_not_fit_together_take_turns_in_batches(scene):
    scene.ask("holder", other=60)
    for index in range(3):
        scene.ask(f"a{index}", a=60)
        scene.ask(f"b{index}", b=60)
    await scene.turn()

    await scene.end("holder")
    await scene.end("a0", "a1", "a2")

    assert scene.started == ["holder", "a0", "a1", "a2", "b0", "b1", "b2"]
    assert scene.fetched == ["other", "a", "b"]


async def test_an_input_larger_than_the_shelf_is_shared_with_a_little_room_beside_it(scene):
    scene.ask("holder", other=30)
    for index in range(3):
        scene.ask(index, huge=500, **{f"own{index}": 10})
    await scene.turn()
    assert scene.started == ["holder"]

    await scene.end("holder")
    assert scene.started == ["holder", 0, 1]

    await scene.end(0)
    assert scene.started == ["holder", 0, 1, 2]
    assert scene.fetched.count("huge") == 1


async def test_a_failed_fetch_fails_all_who_wait_frees_their_room_and_is_not_kept(scene):
    scene.ask(1, slow=50, gone=50)
    scene.ask(2, gone=50)
    scene.ask("next", other=100)
    await scene.turn()
    assert (scene.failed, scene.started, scene.cancelled) == ([1, 2], ["next"], ["slow"])

    await scene.end(1, 2, "next")
    scene.ask(3, gone=50)
    await scene.turn()
    assert scene.fetched.count("gone") == 2


async def test_a_fetch_lasts_as_long_as_anyone_wants_it(scene):
    scene.ask(1, slow=100)
    scene.ask(2, slow=100)
    scene.ask("withdrawn", a=100)
    scene.ask("next", b=100)
    await scene.turn()

    await scene.end(1, "withdrawn")
    assert scene.cancelled == []

    await scene.end(2)
    assert (scene.cancelled, scene.started, scene.fetched) == (["slow"], ["next"], ["slow", "b"])
