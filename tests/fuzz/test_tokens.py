"""Access tokens, tasks' tokens, and the settings that are typed beside them."""

from hypothesis import example, given
from hypothesis import strategies as st

from headrace.client.transport import address_of
from headrace.errors import SetupError
from headrace.names import is_id
from headrace_lifecycle.state import number_in
from headrace_runtime.access import Role, Tokens
from headrace_runtime.bus import NatsBus
from headrace_runtime.settings import Settings
from headrace_scheduler import reports
from headrace_store.postgres import Postgres
from tests.fuzz.inputs import fuzz, made_of, refusing

SECRET = "hush-0123456789abcdef"


@fuzz
@given(made_of("ci", ":", "read", "+", ",", " ", SECRET, f"ci:read:{SECRET}"))
def test_a_list_of_tokens_guards_or_is_refused_unseen(setting):
    with refusing(SetupError):
        try:
            assert bool(Tokens(setting)) == bool(setting)
        except SetupError as error:
            assert "hush" not in str(error)
            raise


@fuzz
@given(made_of("Bearer ", "bearer", " ", SECRET, SECRET[:-1]))
def test_only_the_secret_itself_is_let_in(header):
    allowed = Tokens(f"ci:read:{SECRET}").refusal(header, Role.READ) is None

    assert not allowed or header.split()[1:] == [SECRET]


@fuzz
@given(made_of("0" * 32, ".", "0" * 32 + "."))
def test_a_tasks_token_names_an_execution_or_is_refused(token):
    with refusing():
        assert is_id(reports._execution_of(token))
        assert 0 <= number_in(token) < 1 << 63


VALUES = made_of(
    "MiB", "d", "true", "http://", "postgresql://", "nats://", "@", "/", ":", "[", "]", "%", "?a=", "."
)


@fuzz
@given(st.sampled_from(sorted(Settings.model_fields)), VALUES)
@example("conductor_allowed_networks", "9" * 100_000)
def test_a_setting_is_taken_or_refused_by_name(name, value):
    with refusing(SetupError):
        try:
            Settings.load(**{name: value})
        except SetupError as error:
            assert name.replace("_", "-") in str(error)
            raise


@fuzz
@given(VALUES)
@example("postgresql://db/%ff")
def test_urls_and_addresses_are_read_or_refused(value):
    """None of these connects."""
    with refusing(SetupError):
        Postgres(Settings.load(database_url=value).database_url.get_secret_value())
    with refusing(SetupError):
        NatsBus(value)
    with refusing():
        assert address_of("scheduler", value, None) == value or not value
