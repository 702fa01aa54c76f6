import aiohttp
import pytest

from headrace_console import rendering
from headrace_console.service import Console
from headrace_runtime.edge import Upstream
from headrace_runtime.settings import Settings


@pytest.fixture
def engine():
    return "sqlite"


async def test_the_first_overview_compiles_no_template(stack):
    settings = Settings()
    console = Console(settings, Upstream(stack.host.inside, stack.host.inside))
    host = await stack._serve(settings, [console])
    rendering._environment.cache_clear()
    await console.warm_up()
    compiled = len(rendering._environment().cache)

    async with aiohttp.request("GET", host.url) as answer:
        assert "<h1>Overview</h1>" in await answer.text()

    assert len(rendering._environment().cache) == compiled
