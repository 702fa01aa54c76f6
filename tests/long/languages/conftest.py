import pytest

from headrace import SyncClient
from tests.access.tokens import SECRETS, TOKENS
from tests.long.languages import programs

CALLER = "hush-caller-0123456789"


@pytest.fixture(scope="session", params=["go", "typescript"])
def language(request):
    return request.param


@pytest.fixture(scope="session")
def commands(language):
    return {"go": programs.build_go, "typescript": programs.build_typescript}[language]()


@pytest.fixture
def services(cluster, settings):
    """One of each service, needing tokens. The Python worker runs examples/labels.py."""
    cluster.settings |= {"tokens": f"{TOKENS},caller:deliver+operate:{CALLER}", "token": SECRETS["work"]}
    cluster.settings |= settings
    return cluster.start_all(programs.ROOT / "examples/labels.py")


@pytest.fixture
def python_client(services):
    with SyncClient(**services.addresses, token=CALLER, tls=services.settings.get("tls_ca")) as client:
        yield client


@pytest.fixture
def start(commands, services, tmp_path):
    """Starts the language's client or worker, with a token that has just its roles."""
    started = []

    def start(name, stdin="", **settings):
        usual = services.addresses | {"token": CALLER if name == "client" else SECRETS["work"]}
        log = tmp_path / f"example-{name}-{len(started)}.log"
        started.append(programs.Program(commands[name], log, usual | settings, stdin))
        return started[-1]

    yield start
    for program in started:
        program.popen.kill()
        program.popen.wait()
        print(program.log())


@pytest.fixture
def worker(start):
    return start("worker").wait_for("connected as")
