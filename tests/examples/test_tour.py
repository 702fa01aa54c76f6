import re
import socket
import sys
from pathlib import Path

from tests.harness.processes import run

TOUR = Path(__file__).parents[2] / "examples/tour.py"


def test_the_tour_shows_an_execution_finishing_and_leaves_nothing_behind(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    tour = run(TOUR, program=sys.executable, cwd=tmp_path)

    assert tour.returncode == 0, tour.stderr
    assert re.findall(r"^\$ headrace (\w+)", tour.stdout, re.M) == ["dev", "deliver", "executions"]
    assert re.search(r"^Status +SUCCEEDED$", tour.stdout, re.M)
    assert re.search(r'^Output +"Hello, Headrace!"$', tour.stdout, re.M)
    assert list(tmp_path.iterdir()) == []
    # Only a port that the server has let go can be bound again.
    port = re.search(r"Webhooks +http://127.0.0.1:(\d+)", tour.stdout)[1]
    socket.create_server(("127.0.0.1", int(port))).close()
