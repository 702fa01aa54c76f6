from base64 import urlsafe_b64encode

from hypothesis import example, given
from hypothesis import strategies as st

from headrace.errors import InvalidArgument, NotFound
from headrace.names import is_id
from headrace.v1.executions_pb2 import ExecutionFilter
from headrace_cli import items
from headrace_runtime import paging
from headrace_scheduler.filters import filter_of
from tests.fuzz.inputs import NUMBERS, TEXT, WIRE_TEXT, fuzz, made_of, refusing

WORDS = st.sampled_from(["failed", "HELD", "Finished", "TIMED_OUT", "flow", "0" * 32, "x" * 100_000]) | TEXT
SEVERAL = WORDS | st.lists(WORDS, max_size=3)
TIMES = st.datetimes(timezones=st.timezones() | st.none())
SHARED = {"ids": SEVERAL, "key": WORDS, "since": TIMES, "until": TIMES}
OF_EXECUTIONS = SHARED | {
    **dict.fromkeys(("status", "reason", "workflow_status"), SEVERAL),
    **dict.fromkeys(("deployment", "failed_step", "version", "build", "parent"), WORDS),
    **dict.fromkeys(("is_test", "cleanups"), st.booleans()),
}
OF_EVENTS = SHARED | {"source": WORDS, "type": WORDS, "unmatched": st.booleans()}


def some_of(fields):
    pairs = st.sampled_from(sorted(fields)).flatmap(lambda name: st.tuples(st.just(name), fields[name]))
    return st.lists(pairs, max_size=3).map(dict)


def test_any_filter_is_answered_or_refused_by_the_real_services(clocked):
    @fuzz
    @given(some_of(OF_EXECUTIONS), some_of(OF_EVENTS))
    @example({"reason": "x" * 100_000}, {})
    def ask(of_executions, of_events):
        with refusing((InvalidArgument, NotFound)):
            assert list(clocked.client.executions.list(**of_executions)) == []
        with refusing((InvalidArgument, NotFound)):
            assert list(clocked.client.events.list(**of_events)) == []

    ask()


ENUMS = st.lists(st.integers(-2, 20), max_size=3)


@fuzz
@given(st.builds(ExecutionFilter, statuses=ENUMS, reasons=ENUMS, workflow_statuses=ENUMS))
def test_a_filter_with_any_enum_numbers_never_matches_more_than_it_names(message):
    with refusing():
        standings = filter_of(message).standings
        assert not message.statuses or len(standings) <= len(set(message.statuses))


PAGE_TOKENS = WIRE_TEXT | (st.binary() | (NUMBERS | WIRE_TEXT).map(str.encode)).map(
    lambda data: urlsafe_b64encode(data).decode()
)


@fuzz
@given(PAGE_TOKENS)
def test_a_page_token_gives_what_fits_or_is_refused(token):
    for fits in (is_id, str.isprintable, lambda text: 0 < int(text) < 1 << 62):
        with refusing():
            last = paging.last_of(token, fits)
            assert fits(last) if token else last is None


@fuzz
@given(WIRE_TEXT.filter(bool))
def test_a_page_token_reads_back(last):
    assert paging.last_of(paging.token_of(last), bool) == last


@fuzz
@given(made_of("3", ".", " ", "\x1f"))
@example("3\x1f")
def test_an_item_is_indexes_or_refused(text):
    with refusing():
        assert all(0 <= index < 1 << 32 for index in items.indexes(text))
