"""A small test on the `headrace` fixture, plain and async, for pytest to time."""

import pytest

from benchmarks.headrace_app import flow


@pytest.mark.parametrize("n", range(10))
def test_plain(headrace, n):
    headrace.register(flow)
    assert headrace.client.run("flow", {"n": n}) == n + 3


@pytest.mark.parametrize("n", range(10))
async def test_async(headrace, n):
    headrace.register(flow)
    assert await headrace.client.run("flow", {"n": n}) == n + 3
