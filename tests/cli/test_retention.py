import json

from headrace import Workflow
from headrace_cli.testing import SyncHeadrace
from headrace_store.postgres import Postgres
from headrace_store.sqlite import Sqlite
from tests.harness.processes import run
from tests.harness.servers import until


def workflow():
    flow = Workflow("kept")
    flow.step(lambda ctx: ctx.pause("30d") if ctx.event.json() else None, name="only")
    return flow


def test_a_dry_run_counts_and_collects_nothing(database_url):
    with SyncHeadrace(Postgres(database_url)) as headrace:
        headrace.register(workflow())
        for pauses in (False, False, True):
            headrace.post("kept", pauses)
        headrace.settle()
    periods = {"database_url": database_url, "execution_retention": "1s", "event_retention": "1s"}
    command = ["serve", "retention", "--dry-run"]
    due = {"executions": 2, "events": {"kept": 2}, "events_needed": {"kept": 1}}

    until(lambda: json.loads(run(*command, "--json", **periods).stdout) == due, "the periods to pass")
    again = run(*command, **periods)

    assert (again.returncode, again.stderr) == (0, "")
    assert [" ".join(line.split()) for line in again.stdout.splitlines()] == [
        "A dry run: this would collect 2 executions and 2 events.",
        "SOURCE TO COLLECT STILL NEEDED",
        "kept 2 1",
    ]


def test_other_services_have_no_dry_run():
    done = run("serve", "intake", "--dry-run", "--grpc-port", 0, "--http-port", 0)

    assert (done.returncode, done.stderr) == (1, "headrace: intake has no dry run; only retention does\n")


def test_an_execution_shows_that_its_input_has_expired(tmp_path):
    with SyncHeadrace(Sqlite(tmp_path)) as headrace:
        headrace.register(workflow())
        headrace.client.sources.put("kept", retention="1d")
        receipt = headrace.post("kept", False)
        headrace.advance("2d")

        done = run("executions", "get", *receipt.execution_ids, address=headrace.address)

    assert f"{receipt.event_id} (expired: the input is gone)" in done.stdout
