"""A running `headrace dev` with tokens, and something for each page of its console to show."""

import http.client
import re
from contextlib import contextmanager
from html import unescape
from http.cookies import SimpleCookie
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from headrace import SyncClient
from tests.harness.processes import Cluster

APP = Path(__file__).with_name("shop.py")
OPERATOR, READER, SENDER = "operator-0123456789", "reader-0123456789", "sender-0123456789"
TOKENS = f"ada:operate+deliver:{OPERATOR},guest:read:{READER},shop:deliver:{SENDER}"
MARKUP = "<img src=x onerror=alert(1)>"


@contextmanager
def running(folder):
    with Cluster(folder, tokens=TOKENS, allowed_hosts="console.test") as cluster:
        dev = cluster.start_dev(APP).intake
        with SyncClient(dev.address, token=OPERATOR) as dev.client:
            dev.url = f"http://127.0.0.1:{dev.http_port}"
            yield dev


def reach(client, source, data, status=None, **options):
    """Delivers, and returns the execution once it has ended or has the status."""
    [id] = client.deliver(source, data, **options).execution_ids
    return client.executions.wait(id, status, timeout="60s")


def fill(dev):
    """Returns the path of each kind of page, by name."""
    client = dev.client
    done = reach(client, "orders", {"id": 1041, "cents": 2500, "declines": 1}, key="order-1041")
    failed = reach(client, "orders", {"id": 1042, "cents": 4200, "declines": 99}, key="order-1042")
    paused = reach(client, "orders", {"id": 1043, "cents": 250_000}, "PAUSED", key="order-1043")
    looping = reach(client, "reports", 6, "PAUSED", key="monthly")
    client.deployments.switch_off("refunds")
    for number in range(3):
        client.deliver("refunds", {"order": number}, key=f"refund-{number}")
    operation = client.operations.start("discard", deployment="refunds", key="refund-0")
    assert dev.http("POST", "/hooks/github", b"{}")[0] >= 400
    return {
        "overview": "/",
        "deployment": "/deployments/orders",
        "switch off": "/deployments/orders/off",
        "backlog": "/deployments/refunds/backlog",
        "executions": "/executions",
        "bad filter": "/executions?since=soon",
        "succeeded": f"/executions/{done.id}",
        "failed": f"/executions/{failed.id}",
        "paused": f"/executions/{paused.id}",
        "looping": f"/executions/{looping.id}",
        "tasks": f"/executions/{failed.id}/tasks",
        "task": f"/executions/{failed.id}/tasks/3",
        "logs": f"/executions/{failed.id}/logs",
        "resume": f"/executions/{paused.id}/actions/resume",
        "many": "/operations/new?action=cancel&deployment=orders",
        "operation": f"/operations/{operation.id}",
        "operations": "/operations",
        "sources": "/sources",
        "source": "/sources/orders",
        "refusing source": "/sources/github",
        "event": f"/events/{failed.event_id}",
        "replay": f"/events/{failed.event_id}/replay",
        "test run": f"/sources/orders/test?event={failed.event_id}",
        "workers": "/workers",
        "not found": "/executions/nothing",
        "sign in": "/sign-in",
    }


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self):
        """What a person would read."""
        return " ".join(unescape(re.sub("<[^>]*>", "", self.body.decode())).split())


class Visitor:
    """Plain HTTP that keeps cookies, and follows no redirect."""

    def __init__(self, process, token=None):
        self._process, self.cookies = process, {}
        self.get("/sign-in")
        if token:
            assert self.post("/sign-in", token=token).status == 303

    def get(self, path, headers=()):
        return self._send("GET", path, None, dict(headers))

    def post(self, path, headers=(), **fields):
        body = urlencode({"proof": self.cookies.get("headrace_form", "")} | fields)
        return self._send(
            "POST", path, body, {"Content-Type": "application/x-www-form-urlencoded", **dict(headers)}
        )

    def _send(self, method, path, body, headers):
        cookies = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        answer = Answer(
            *self._process.http(method, path, body, {"Cookie": cookies, "Accept": "text/html"} | headers)
        )
        for header in answer.headers.get_all("Set-Cookie", ()):
            self.cookies |= {name: cookie.value for name, cookie in SimpleCookie(header).items()}
        return answer
