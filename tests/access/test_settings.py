import socket
import traceback

import pytest

from headrace import SyncClient
from headrace.errors import InvalidArgument, SetupError
from headrace_runtime import tls
from headrace_runtime.access import Role, Tokens
from headrace_runtime.bus import NatsBus
from headrace_runtime.serving import Host
from headrace_runtime.settings import Settings

SECRET = "hush-0123456789abcdef"


def shown(raised):
    """All that a traceback would print of the error and its causes, without the source lines."""
    error = traceback.TracebackException.from_exception(raised.value, limit=0)
    return "".join(error.format())


@pytest.mark.parametrize(
    "setting",
    [
        SECRET,
        f"ci:{SECRET}",
        f"ci:admin:{SECRET}",
        f"ci::{SECRET}",
        f":read:{SECRET}",
        f"ci:{SECRET}:read",
        f"{SECRET}:read:ci",
        f"{SECRET}!:read:{SECRET}",
        f"ci:read,work:{SECRET}",
        f"ci:read:{SECRET}:more",
        f'"ci:read:{SECRET}"',
        f"ci:read:{SECRET}\udcff",
        "ci:read:hush",
        f"a:read:{SECRET},b:work:{SECRET}",
        " , ",
    ],
)
def test_malformed_tokens_are_refused_without_showing_a_secret(monkeypatch, setting):
    monkeypatch.setenv("HEADRACE_TOKENS", setting)

    with pytest.raises(SetupError, match="HEADRACE_TOKENS is wrong") as raised:
        Host(Settings.load(), 0, 0)

    assert "hush" not in shown(raised)


def test_a_token_may_have_several_roles_and_two_secrets():
    tokens = Tokens(f"ci:Deliver+read:{SECRET},\n ci:deliver+read:{SECRET}-next\n")

    for header in (f"Bearer {SECRET}", f"bearer  {SECRET}-next "):
        assert {role for role in Role if not tokens.refusal(header, role)} == {Role.DELIVER, Role.READ}
    for header in (SECRET, f"Basic {SECRET}", f"Bearer {SECRET[:-1]}", "Bearer ", "Bearer \udcff"):
        assert tokens.refusal(header, Role.READ)


def test_a_client_refuses_a_mangled_token_without_showing_it():
    with pytest.raises(InvalidArgument, match="HEADRACE_TOKEN") as raised:
        SyncClient("127.0.0.1:1", token=f"ci:read:{SECRET}")

    assert "hush" not in shown(raised)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "[::]", "", "0", "192.0.2.1", "headrace.invalid"])
def test_with_no_tokens_any_address_but_loopback_is_refused_before_it_is_bound(monkeypatch, host):
    monkeypatch.setattr(socket, "create_server", lambda address, **_: pytest.fail(f"it would bind {address}"))

    with pytest.raises(SetupError, match=r"not a loopback address.*set HEADRACE_TOKENS"):
        Host(Settings(host=host), 0, 0)


@pytest.mark.parametrize("password", ["hush/hush", "hush,hush", "4222/hush", "4222?hush", "4222#hush"])
def test_a_nats_password_that_breaks_its_url_is_refused_and_not_shown(password):
    with pytest.raises(SetupError, match="HEADRACE_NATS_URL is malformed") as raised:
        NatsBus(f"nats://app:{password}@127.0.0.1:1")

    assert "hush" not in shown(raised)


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ({"tls_cert": "cert"}, "set both HEADRACE_TLS_CERT and HEADRACE_TLS_KEY"),
        ({"tls_cert": "key", "tls_key": "cert"}, "cannot use HEADRACE_TLS_CERT"),
        ({"tls_cert": "other_ca", "tls_key": "key"}, "cannot use HEADRACE_TLS_CERT"),
        ({"tls_cert": "missing", "tls_key": "key"}, "No such file"),
        ({"nats_ca": "key"}, "HEADRACE_NATS_CA is not a readable PEM file"),
        ({"nats_key": "key"}, "set both HEADRACE_NATS_CERT and HEADRACE_NATS_KEY"),
    ],
)
def test_certificates_that_cannot_be_used_are_refused(pems, given, says):
    settings = Settings(**{name: pems["ca"].with_name(file) for name, file in given.items()})

    with pytest.raises(SetupError, match=says):
        tls.serving_context(settings) or tls.nats_context(settings)
