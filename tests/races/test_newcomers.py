import asyncio

import pytest

from headrace.v1.notices_pb2 import Notice
from headrace_runtime import bus
from headrace_scheduler import aftermath
from tests.harness.stack import eventually


@pytest.mark.parametrize("engine", ["postgres"])
async def test_a_scheduler_that_was_alone_has_a_newcomer_look_for_what_it_left_unsaid(stack, nats):
    [alone], told, newcomer = stack.schedulers, [], bus.NatsBus(nats.url)
    newcomer.subscribe(bus.CATALOG, told.append)
    stack.callback(asyncio.create_task(newcomer.run()).cancel)
    await eventually(lambda: told, "its own prompt, on connecting")
    told.clear()
    alone._aftermath._company_until -= aftermath._COMPANY

    newcomer.publish(bus.WORK, Notice(scheduler_present=True))

    await eventually(lambda: told, "the prompt", 10)
