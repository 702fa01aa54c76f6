"""A setting that is wrong stops a service, by name."""

import inspect
import re
import sys
from pathlib import Path

import pytest

from headrace.client.transport import address_of
from headrace.errors import HeadraceError, SetupError
from headrace_cli import main
from headrace_runtime.settings import Settings

ROOT = Path(__file__).parents[2]
# Checked where they are used, which test_settings.py and test_starting.py try.
FREE_TEXT = {"database_url", "nats_url", "tokens"}
CHECKED = [
    name
    for name, field in Settings.model_fields.items()
    if name not in FREE_TEXT and field.annotation != Path | None
]


@pytest.fixture
def refusal(monkeypatch, tmp_path):
    """Runs a command in this process. It must stop before it serves."""
    (tmp_path / "app.py").write_text((ROOT / "examples/hello.py").read_text())
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr("headrace_cli.assembly.serve", lambda *_: pytest.fail("it started"))

    def refusal(command, **variables):
        with monkeypatch.context() as patch, pytest.raises(HeadraceError) as raised:
            for name, value in variables.items():
                patch.setenv(f"HEADRACE_{name.upper()}", value)
            main.cli(command.split(), standalone_mode=False)
        return str(raised.value)

    return refusal


@pytest.mark.parametrize("name", CHECKED)
def test_each_malformed_setting_is_named(name, monkeypatch):
    monkeypatch.setenv(variable := f"HEADRACE_{name.upper()}", "-1 /\x1b")

    with pytest.raises(SetupError, match=f"{variable} is wrong"):
        Settings.load()


@pytest.mark.parametrize(
    "command",
    [*(f"serve {name}" for name in main.ServiceName), "worker app.py", "dev app.py", "migrate", "check"],
)
def test_every_command_stops_at_a_malformed_or_misspelt_setting(refusal, command):
    assert "HEADRACE_BODY_LIMIT is wrong" in refusal(command, body_limit="lots")
    assert "rename it to HEADRACE_EVENT_RETENTION" in refusal(command, events_retention="1000d")


@pytest.mark.parametrize(
    "command", ["serve intake", "serve scheduler", "serve retention", "migrate", "check"]
)
def test_those_with_a_database_need_its_url(refusal, command):
    assert "HEADRACE_DATABASE_URL is not set" in refusal(command)


@pytest.mark.parametrize("address", ["http://127.0.0.1:7441", "127.0.0.1:port", "127.0.0.1:74410", "a b"])
def test_an_address_that_could_never_be_reached(monkeypatch, address):
    monkeypatch.setenv("HEADRACE_SCHEDULER_ADDRESS", address)

    with pytest.raises(HeadraceError, match="HEADRACE_SCHEDULER_ADDRESS is wrong"):
        address_of("scheduler", None, None)


@pytest.mark.parametrize(
    "address", ["scheduler.jobs.svc:7441", "[::1]:7441", "dns:///scheduler:7441", "example.com"]
)
def test_the_forms_of_an_address(address):
    assert address_of("scheduler", address, None) == address


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("DATABASE_URI", "DATABASE_URL"),
        ("RETENTION", "EXECUTION_RETENTION"),
        ("PORT", "GRPC_PORT"),
        ("TOKNES", "TOKENS"),
    ],
)
def test_a_name_close_to_a_setting_is_refused_and_its_value_not_shown(monkeypatch, name, meant):
    monkeypatch.setenv(f"HEADRACE_{name}", "hush")

    with pytest.raises(SetupError, match=f"HEADRACE_{name} is not a setting.*HEADRACE_{meant}") as raised:
        Settings.load()

    assert "hush" not in str(raised.value)


def test_what_kubernetes_sets_for_services_is_passed_over(monkeypatch):
    plain = Settings.load()
    for service in ("", "_GRPC", "_HTTP", "_NATS", "_SCHEDULER"):
        for name, value in {
            "PORT": "tcp://127.0.0.1:7440",
            "PORT_7440_TCP": "tcp://127.0.0.1:7440",
            "PORT_7440_TCP_ADDR": "127.0.0.1",
            "PORT_7440_TCP_PORT": "7440",
            "SERVICE_HOST": "127.0.0.1",
            "SERVICE_PORT": "7440",
            "SERVICE_PORT_GRPC": "7440",
        }.items():
            monkeypatch.setenv(f"HEADRACE{service}_{name}", value)
    monkeypatch.setenv("HEADRACE_GITHUB_SECRET", "the app's own")

    assert Settings.load() == plain


def test_no_variable_that_the_docs_name_is_taken_for_a_misspelling(monkeypatch):
    monkeypatch.setattr(Settings, "__init__", lambda self: None)
    names = {
        name
        for page in ROOT.glob("docs/*.md")
        for name in re.findall(r"HEADRACE_[A-Z_]+[A-Z]", page.read_text())
    }
    # These two are shown as mistakes.
    for name in names - {"HEADRACE_PORT", "HEADRACE_EVENTS_RETENTION"}:
        monkeypatch.setenv(name, "1")

    assert "HEADRACE_TOKEN" in names and Settings.load() is not None


@pytest.mark.parametrize("command", [main.dev, main.serve, main.worker, main.check])
def test_each_flag_of_a_service_has_a_variable(command):
    # Which service, and a dry run, belong to one command. `address_of` reads the address.
    exempt = {"service", "dry_run", "address", *Settings.model_fields}

    for name, parameter in inspect.signature(command).parameters.items():
        assert name in exempt or parameter.annotation.__metadata__[0].envvar.startswith("HEADRACE_")
