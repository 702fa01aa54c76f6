import json
import shutil

import pytest

from tests.harness.processes import Cluster
from tests.packaging import installing

WAITING = """
from headrace import Workflow


def test_a_delay(headrace):
    waiting = Workflow("waiting")
    waiting.step(lambda ctx: ctx.delay("3d"), name="wait")
    headrace.register(waiting)
    [id] = headrace.post("waiting", {}).execution_ids
    headrace.advance("2d")
    assert headrace.client.executions.get(id).status == "DELAYED"
    headrace.advance("1d")
    assert headrace.client.executions.get(id).status == "SUCCEEDED"
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    yield installing.install(installing.wheel(folder), folder)
    shutil.rmtree(folder)


@pytest.fixture
def from_git(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloned")
    yield installing.install(installing.git_url(folder), folder)
    shutil.rmtree(folder)


@pytest.mark.parametrize("installed", ["program", "from_git"])
def test_dev_runs_a_delivery_to_its_end(installed, request, tmp_path):
    program = request.getfixturevalue(installed)
    shutil.copy(installing.ROOT / "examples/hello.py", tmp_path)
    with Cluster(tmp_path, program) as cluster:
        cluster.start_dev("hello.py")

        delivered = cluster.run("deliver", "hello", "--data", '{"name": "there"}', "--wait", "--json")

        assert delivered.returncode == 0, delivered.stderr
        assert json.loads(delivered.stdout)["executions"][0]["output"] == "Hello, there!"
        assert cluster.intake.terminate() == 0


def test_pytest_finds_the_fixture(program, tmp_path):
    python, pins = program.with_name("python"), installing.ROOT / "constraints.txt"
    installing.call(installing.UV, "pip", "install", "--python", python, "-c", pins, "pytest", cwd=tmp_path)
    (tmp_path / "test_waiting.py").write_text(WAITING)

    assert "1 passed" in installing.call(python, "-m", "pytest", cwd=tmp_path)


def test_migrate_creates_the_schema_in_postgresql(program, tmp_path, postgres):
    database = postgres.create_database()

    migrated = Cluster(tmp_path, program).run("migrate", database_url=postgres.url(database))

    assert migrated.returncode == 0, migrated.stderr
    assert postgres.sql("SELECT count(*) FROM executions", database=database) == [(0,)]
