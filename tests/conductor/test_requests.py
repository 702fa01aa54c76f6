"""Every server here is the test's own, and every name is resolved by a mock."""

import asyncio
import socket
from ipaddress import ip_network

import pytest
from aiohttp import DefaultResolver, web

from headrace_conductor.requests import Requests, is_allowed
from tests.conductor.forms import ending, run
from tests.conductor.shapes import statuses, task

ALLOWED, BARRED = "127.0.0.1", "127.0.0.2"


class Site:
    def __init__(self):
        self.seen = []

    async def answer(self, request):
        self.seen.append((request.transport.get_extra_info("sockname")[0], request, await request.read()))
        if "to" in request.query:
            raise web.HTTPFound(request.query["to"])
        if "hang" in request.query:
            await asyncio.Event().wait()
        return web.json_response(
            {"n": 10**30, "pad": request.query.get("pad")}, status=int(request.query.get("status", 200))
        )


@pytest.fixture
async def site(monkeypatch):
    async def resolve(self, host, port=0, family=0):
        address = {"allowed.test": ALLOWED, "barred.test": BARRED}[host]
        return [
            {
                "hostname": host,
                "host": address,
                "port": port,
                "family": socket.AF_INET,
                "proto": 0,
                "flags": 0,
            }
        ]

    monkeypatch.setattr(DefaultResolver, "resolve", resolve)
    site = Site()
    runner = web.ServerRunner(web.Server(site.answer, handler_cancellation=True))
    await runner.setup()
    for host in (ALLOWED, BARRED):
        await web.TCPSite(runner, host, 0).start()
    site.allowed, site.barred = (f"http://{host}:{port}/" for host, port in runner.addresses)
    yield site
    await runner.cleanup()


@pytest.fixture
async def requests():
    yield (requests := Requests([ip_network(ALLOWED)], 1000))
    await requests.close()


@pytest.fixture
def settings():
    return {"conductor_allowed_networks": ALLOWED}


def test_the_rule_for_addresses():
    inner = (
        "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255"
    )
    inner += " :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff02::1 ::ffff:10.1.2.3 ::10.1.2.3 64:ff9b::10.1.2.3 2002:a01:203::"
    public = ["11.1.2.3", "2600::1", "::ffff:11.1.2.3", "64:ff9b::11.1.2.3"]

    assert [host for host in inner.split() + public if is_allowed(host, [])] == public
    assert [host for host in inner.split() if is_allowed(host, [ip_network("10.1.0.0/16")])] == [
        "10.1.2.3", "::ffff:10.1.2.3", "64:ff9b::10.1.2.3", "2002:a01:203::",
    ]  # fmt: skip


async def test_a_barred_address_is_not_reached_by_name_or_by_redirect(site, requests):
    by_name = site.barred.replace(BARRED, "barred.test")
    for uri in (site.barred, by_name, f"{site.allowed}?to={site.barred}", f"{site.allowed}?to={by_name}"):
        outcome = await requests.make({"uri": uri})
        assert outcome.status == "FAILED" and "HEADRACE_CONDUCTOR_ALLOWED_NETWORKS" in outcome.reason

    onward = site.allowed.replace(ALLOWED, "allowed.test")
    assert (await requests.make({"uri": f"{site.allowed}?to={onward}"})).status == "COMPLETED"
    assert [host for host, _, _ in site.seen] == [ALLOWED] * 4


async def test_data_stays_text_in_a_request(site, requests, tmp_path):
    for fields in (
        {"headers": {"a": "1\r\nforged: 1"}},
        {"headers": {"a: 1\r\nforged": "1"}},
        {"method": "GET / HTTP/1.1\r\nforged: 1\r\n"},
        {"uri": (tmp_path / "file").as_uri()},
    ):
        assert (await requests.make({"uri": site.allowed} | fields)).status == "FAILED"

    smuggled = "GET /forged HTTP/1.1\r\n\r\n"
    given = {"uri": site.allowed + "a b\r\nforged: 1", "method": "POST", "headers": {"Content-Length": 0}}
    await requests.make(given | {"body": smuggled})

    [(_, request, body)] = site.seen
    assert ("forged" in request.headers, body) == (False, smuggled.encode())


async def test_an_answer_that_is_slow_or_large_fails(site, requests):
    slow = await requests.make({"uri": f"{site.allowed}?hang", "readTimeOut": 50})
    large = await requests.make({"uri": f"{site.allowed}?pad={'x' * 1000}"})

    assert (slow.status, large.status) == ("FAILED", "FAILED")
    assert "Timeout" in slow.reason and "limit" in large.reason


async def test_http_tasks_complete_retry_and_wait(site, rest):
    request = {
        "uri": site.allowed,
        "method": "PUT",
        "headers": {"X-Tags": ["a", 1]},
        "body": "${workflow.input}",
    }
    status, output = ending(await run(rest, [task("call", "HTTP", {"http_request": request})], {"k": [1]}))
    [(_, seen, body)], response = site.seen, output["response"]
    assert (seen.method, seen.headers["X-Tags"], seen.content_type) == ("PUT", "a, 1", "application/json")
    assert (status, body, response["body"]["n"]) == ("COMPLETED", b'{"k":[1]}', 10**30)
    assert (response["statusCode"], response["reasonPhrase"]) == (200, "OK")

    workflow = await run(rest, [task("call", "HTTP", {"uri": f"{site.allowed}?status=503"}, retryCount=1)])
    assert statuses(workflow) == [("call", "FAILED")] * 2
    assert workflow["output"]["response"]["statusCode"] == 503

    id = await rest.start([task("call", "HTTP", {"uri": site.allowed}, asyncComplete=True)])
    while not ((ran := (await rest.get(id))["tasks"]) and ran[0]["outputData"]):
        pass
    assert ran[0]["status"] == "IN_PROGRESS"
    await rest.call("POST", f"/tasks/{id}/call/COMPLETED", {"ok": True})
    assert (ending(await rest.ended(id)), len(site.seen)) == (("COMPLETED", {"ok": True}), 4)
