"""grpcurl has no protos here: all that it knows comes through reflection."""

import json
import re
import subprocess
from base64 import b64decode, b64encode

import pytest

from headrace import SyncClient
from tests.access.tokens import SECRETS, TOKENS
from tests.harness.processes import Cluster
from tests.long.languages.programs import ROOT, install_grpcurl

pytestmark = pytest.mark.timeout(180, func_only=True)


@pytest.fixture(scope="session")
def program():
    return install_grpcurl()


@pytest.fixture
def grpcurl(program):
    def grpcurl(service, *arguments, token=None, **request):
        flags = ["-H", f"authorization: Bearer {token}"] if token else []
        flags += ["-d", json.dumps(request)] if request else []
        command = [program, "-plaintext", *flags, service.address, *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=60)

    return grpcurl


@pytest.fixture
def dev(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster.start("dev", ROOT / "examples/hello.py").ready()


def printed(done):
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("secrets", [{}, SECRETS], ids=["open", "tokens"])
def test_it_lists_describes_delivers_and_waits(grpcurl, cluster, secrets):
    if secrets:
        cluster.settings |= {"tokens": TOKENS, "token": secrets["work"]}
    cluster.start_all(ROOT / "examples/hello.py")
    intake, scheduler, read = cluster.intake, cluster.scheduler, secrets.get("read")

    names = []
    for service in (intake, scheduler):
        names += printed(grpcurl(service, "list", token=read)).split()
        assert "rpc " in printed(grpcurl(service, "describe", token=read))
    protos = "".join(path.read_text() for path in ROOT.glob("protos/headrace/v1/*.proto"))
    declared = {
        f"headrace.v1.{line.split()[1]}" for line in protos.splitlines() if line.startswith("service ")
    }
    assert "headrace.v1.WorkerService" in declared
    assert declared <= {*names}

    delivery = {"source": "hello", "body": b64encode(b'{"name": "Ada"}').decode()}
    sent = grpcurl(intake, "headrace.v1.IntakeService/Deliver", token=secrets.get("deliver"), **delivery)
    (id,) = json.loads(printed(sent))["execution_ids"]
    waited = grpcurl(scheduler, "headrace.v1.ExecutionService/WaitExecution", token=read, id=id)
    answer = json.loads(printed(waited))
    assert answer["status"] == "EXECUTION_STATUS_SUCCEEDED"
    assert b"Ada" in b64decode(answer["output"])

    missing = grpcurl(scheduler, "headrace.v1.ExecutionService/GetExecution", token=read, id="0" * 32)
    assert "Code: NotFound" in missing.stderr
    assert '"reason": "NOT_FOUND"' in missing.stderr


def test_reflection_needs_a_token_and_a_call_needs_its_role(grpcurl, cluster):
    scheduler = cluster.start("serve", "scheduler", tokens=TOKENS).ready()

    listed = grpcurl(scheduler, "list")
    counted = grpcurl(scheduler, "headrace.v1.ExecutionService/CountExecutions", token=SECRETS["deliver"])

    assert listed.returncode and "this needs a token" in listed.stderr
    assert counted.returncode and "this needs the role read" in counted.stderr


def run_from_manual(page, program, dev):
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    (commands,) = [block for block in blocks if "grpcurl" in block]
    script = f'PATH="{program.parent}:$PATH"\n' + commands.replace("127.0.0.1:7440", dev.address)
    return printed(subprocess.run(["bash", "-ec", script], capture_output=True, text=True, timeout=60))


def test_the_calls_in_the_manual(program, dev):
    shown = run_from_manual("other-languages.md", program, dev)

    assert "message DeliverRequest" in shown
    assert '"key": "first"' in shown


def test_the_polling_worker_in_the_manual(program, dev):
    run_from_manual("worker-protocol.md", program, dev)

    with SyncClient(dev.address) as client:
        (execution,) = client.executions.list(deployment="chores")
    assert (execution.status, execution.output) == ("SUCCEEDED", "done")
