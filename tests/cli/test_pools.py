import json

from headrace import SyncClient
from tests.harness.servers import until


def test_a_pool_is_served_and_its_execution_restarted_and_deleted(dev):
    with SyncClient(**dev.addresses) as client:
        [id] = client.deliver("chore", {}).execution_ids
        assert (
            dev.run("pools", "fail", client.pools.poll("shell")[0].token, "no", "--terminal").returncode == 0
        )
        assert client.executions.get(id).status == "FAILED"

        assert "PAUSED" in dev.run("executions", "restart", id, "--data", '"again"', "--paused").stdout
        client.executions.unpause(id)
        until(lambda: client.pools.count("shell"), "the step to delegate")
        [task] = json.loads(dev.run("pools", "poll", "shell", "--json").stdout)
        assert dev.run("pools", "complete", task["address"], "--output", "7").returncode == 0
        late = dev.run("pools", "heartbeat", task["token"])

        assert (task["input"], client.executions.get(id).output) == ("again", 7)
        assert late.returncode == 1 and "is closed" in late.stderr
        dev.run("executions", "delete", id)
        assert client.executions.count(ids=id) == 0


def test_documents_go_in_and_come_out_as_they_are(dev):
    dev.run("documents", "put", "mail/from", "--data", '{"a":  1}')

    assert dev.run("documents", "get", "mail/from").stdout == '{"a":  1}'
    assert dev.run("documents", "list", "mail/").stdout.splitlines()[1].startswith("mail/from  9 bytes")
    assert dev.run("documents", "delete", "mail/from").returncode == 0
