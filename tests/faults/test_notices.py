"""What keeps schedulers in step when notices stop, start or pile up."""

import asyncio

import pytest
import uvloop

from headrace.v1.notices_pb2 import Notice
from headrace_lifecycle.claims import HandBack, Heartbeat
from headrace_runtime import bus
from headrace_scheduler.aside import Aside
from headrace_scheduler.orders import Order
from tests.harness.proxy import Proxy
from tests.harness.stack import eventually


@pytest.fixture
async def stalled(nats, monkeypatch):
    """A bus whose server has stopped reading, with more to say than the sockets hold."""
    monkeypatch.setattr(bus, "_PING_SECONDS", 0.3)
    with Proxy(nats.port) as proxy:
        end = bus.NatsBus(proxy.before(nats.url))
        end.running = asyncio.create_task(end.run())
        await eventually(lambda: end.connected, "NATS")
        proxy.strand()
        for _ in range(100):
            end.publish("headrace.unheard", Notice(changed_executions=["x" * 500_000]))
        yield end
        end.running.cancel()


async def test_a_bus_gives_up_a_stalled_server_and_has_its_service_look_for_what_it_missed(stalled):
    told = []
    stalled.subscribe(bus.CATALOG, told.append)

    await eventually(lambda: not stalled.connected, "the bus to give up")

    await eventually(lambda: stalled.connected and told, "a new connection")


async def test_a_bus_stops_when_told_to_while_its_server_is_stalled(stalled):
    await asyncio.sleep(0.3)

    stalled.running.cancel()

    await eventually(stalled.running.cancelled, "the bus to stop", 10)


def test_a_connection_that_is_reset_with_a_notice_unsent_is_closed_whole(nats):
    async def reset():
        client, closed = bus._Client(), asyncio.Event()

        async def note():
            closed.set()

        await client.connect(nats.url, allow_reconnect=False, closed_cb=note)
        await client.publish(bus.WORK, b"")
        client._transport._io_writer.transport.abort()
        await client._process_op_err(ConnectionResetError())
        return closed.is_set()

    assert uvloop.run(reset())


async def test_an_execution_that_is_set_aside_keeps_one_heartbeat_a_task_and_all_else():
    returned = asyncio.get_running_loop().create_future()
    aside = Aside(returned.set_result)
    aside.put("id", 0, [Order("id", Heartbeat("a")), Order("id", HandBack("c"))])

    others = aside.keep_back([Order(id, Heartbeat(token)) for token in "ab" * 500 for id in ("id", "sound")])

    assert [order.command for order in await returned] == [HandBack("c"), Heartbeat("a"), Heartbeat("b")]
    assert len(others) == 1000
