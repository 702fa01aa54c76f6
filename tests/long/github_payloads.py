"""Real GitHub payloads through an installed wheel, while its processes are killed. Run by `make github`."""

import asyncio
import hmac
import http.client
import json
import os
import secrets
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from examples.github.app import github
from headrace import Event, SyncClient
from tests.harness.processes import Cluster
from tests.harness.servers import NatsServer, PostgresServer, until
from tests.packaging import installing

SENDERS = 16
# The steps are so quick that one kill might fall between tasks.
KILLS = 3
SECRET = secrets.token_hex()


@dataclass
class Payload:
    key: str
    kind: str
    body: bytes


def read_payloads(package):
    return [
        Payload(
            f"{index.parent.name}/{kind['name']}/{number}",
            kind["name"],
            # Indented, so that a body which was parsed and written again would differ.
            json.dumps(example, ensure_ascii=False, indent=1).encode(),
        )
        for index in sorted(package.glob("*/index.json"))
        for kind in json.loads(index.read_bytes())
        for number, example in enumerate(kind["examples"])
    ]


async def expected_outputs(payload):
    """Each step's output, from calling the example's functions with no engine."""
    event = Event("", "github", "", {}, payload.body, datetime.now(UTC), [], payload.kind)
    outputs = {}
    for name, step in github.steps.items():
        outputs[name] = await step.function(SimpleNamespace(event=event, outputs=outputs))
    return outputs


class Sender:
    """Sends each payload again, under the same key, until it is acknowledged."""

    def __init__(self, intake):
        self._intake = intake
        self.receipts, self.resent = {}, set()

    def send(self, payload):
        self.receipts[payload.key] = until(lambda: self._post(payload), f"a receipt for {payload.key}", 120)

    def _post(self, payload):
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Event": payload.kind,
            "X-GitHub-Delivery": payload.key,
            "X-Hub-Signature-256": "sha256=" + hmac.digest(SECRET.encode(), payload.body, "sha256").hex(),
        }
        try:
            status, _, answer = self._intake.http("POST", "/hooks/github", payload.body, headers)
        except (OSError, http.client.HTTPException):
            status = None
        if status == 202:
            return json.loads(answer)
        if status not in (None, 429, 503):
            raise RuntimeError(f"{payload.key} was refused with {status}: {answer}")
        self.resent.add(payload.key)
        return None


def send_with_kills(sender, payloads, victims):
    """Kill the victims halfway through each part of the payloads. Returns the times of the kills."""
    kills = []
    with ThreadPoolExecutor(SENDERS) as pool:
        for part in (payloads[start::KILLS] for start in range(KILLS)):
            sending = [pool.submit(sender.send, payload) for payload in part]
            sending[len(part) // 2].result()
            for victim in victims:
                victim.popen.kill()
            for victim in victims:
                victim.popen.wait()
            kills.append(datetime.now(UTC))
            for victim in victims:
                victim.start()
            for victim in victims:
                victim.ready()
            for sent in sending:
                sent.result()
    return kills


def settled(client):
    """Every execution, once all have ended. A killed worker's tasks first wait out their leases."""
    deadline = time.monotonic() + 180
    while client.executions.count(workflow_status="RUNNING") and time.monotonic() < deadline:
        time.sleep(0.5)
    return list(client.executions.list())


def fault_of(client, payload, receipt, executions):
    if len(executions) != 1 or [executions[0].id] != receipt["execution_ids"]:
        return f"has executions {[e.id for e in executions]}, and a receipt for {receipt['execution_ids']}"
    [execution] = executions
    if execution.status != "SUCCEEDED":
        return f"is {execution.status}: {execution.error or execution.waiting_on}"
    expected = asyncio.run(expected_outputs(payload))
    outputs = {name: step.output for name, step in execution.steps.items()}
    if outputs != expected or execution.output != expected["notify"]:
        return f"gave {outputs} and {execution.output}, not {expected}"
    for step in execution.steps.values():
        if [task.status for task in step.tasks].count("COMPLETED") != 1:
            return f"did not record {step.name} exactly once"
    if client.events.get(receipt["event_id"]).body != payload.body:
        return "has a stored body that differs from the one sent"
    return None


def trial(title, cluster, victims, payloads):
    """Print the counts, and return what went wrong."""
    print(f"\n{title}", flush=True)
    sender = Sender(cluster.intake)
    kills = send_with_kills(sender, payloads, victims)
    with SyncClient(**cluster.addresses) as client:
        executions = settled(client)
        by_key = defaultdict(list)
        for execution in executions:
            by_key[execution.key].append(execution)
        faults = [
            f"{payload.key} {fault}"
            for payload in payloads
            if (fault := fault_of(client, payload, sender.receipts[payload.key], by_key[payload.key]))
        ]
    steps = [step for execution in executions for step in execution.steps.values()]
    tasks = [task for step in steps for task in step.tasks]
    lost = sum(task.error is not None and task.error.type == "WorkerLost" for task in tasks)
    unfinished = [sum(e.created_at < at <= (e.ended_at or at) for e in executions) for at in kills]
    counts = {
        "deliveries acknowledged": len(sender.receipts),
        "deliveries sent more than once": len(sender.resent),
        "receipts marked duplicate": sum(receipt["duplicate"] for receipt in sender.receipts.values()),
        "executions": dict(Counter(str(execution.status) for execution in executions)),
        "one execution, right output, same body": len(payloads) - len(faults),
        "executions unfinished at each kill": unfinished,
        "tasks": len(tasks),
        "tasks lost with a killed worker": lost,
        "tasks that were retries": sum(task.attempt > 1 for task in tasks),
    }
    for label, count in counts.items():
        print(f"  {label:40}{count}")
    if len(executions) != len(payloads):
        faults.append(f"{len(payloads)} deliveries made {len(executions)} executions")
    if not lost:
        faults.append("no kill caught a task with a worker, so recovery was not tested")
    return faults


def main(package, folder):
    payloads = read_payloads(package)
    if not payloads:
        sys.exit(f"there are no payloads in {package}; run `make github`")
    folders = dict(Counter(payload.key.split("/")[0] for payload in payloads))
    print(f"{len(payloads)} payloads of {len({payload.kind for payload in payloads})} event types: {folders}")
    program = installing.install(installing.wheel(folder), folder)
    shutil.copy(installing.ROOT / "examples/github/app.py", folder)
    os.environ["GITHUB_SECRET"] = SECRET

    with Cluster(folder, program) as cluster:
        cluster.start_dev("app.py")
        faults = trial("headrace dev, killed whole", cluster, [cluster.worker], payloads)

    with (
        PostgresServer() as postgres,
        NatsServer() as nats,
        Cluster(folder, program, database_url=postgres.url(), nats_url=nats.url) as cluster,
    ):
        cluster.run("migrate").check_returncode()
        cluster.start_all("app.py")
        victims = [cluster.worker, cluster.scheduler]
        faults += trial("Four services, the worker and the scheduler killed", cluster, victims, payloads)

    if faults:
        sys.exit("\n".join([f"\n{len(faults)} checks failed:", *faults[:20]]))
    print("\nEvery check passed.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="headrace-github-") as temporary:
        main(Path(sys.argv[1]), Path(temporary))
