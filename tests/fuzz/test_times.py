from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise

from google.protobuf.duration_pb2 import Duration
from google.protobuf.timestamp_pb2 import Timestamp
from hypothesis import example, given
from hypothesis import strategies as st

from headrace import Cron, wire
from headrace.durations import check_time, microseconds, parse_duration, parse_milliseconds, spell
from headrace_cli import options
from headrace_scheduler.definitions import length_of
from tests.fuzz.inputs import NUMBERS, TEXT, fuzz, made_of, refusing

CENTURY = timedelta(days=36525)
DURATIONS = made_of("ms", "s", "m", "M", "h", "d", "w", " ", ".", "-", "1s", "1.5h")
INT64, INT32 = st.integers(-(1 << 63), (1 << 63) - 1), st.integers(-(1 << 31), (1 << 31) - 1)


@fuzz
@given(DURATIONS | st.timedeltas() | st.integers() | st.floats() | st.none() | st.binary())
@example("1s" * 100_000 + "!")
def test_a_duration_is_in_range_or_refused(value):
    for parse in (parse_duration, parse_milliseconds):
        with refusing():
            assert timedelta(0) <= parse(value, "it") <= CENTURY


@fuzz
@given(st.integers(0, microseconds(timedelta(days=3650))))
def test_a_spelt_duration_reads_back(length):
    assert microseconds(parse_duration(spell(length), "it")) == length


@fuzz
@given(INT64, INT32)
def test_durations_and_times_on_the_wire(seconds, nanos):
    with refusing():
        assert 0 <= length_of(Duration(seconds=seconds, nanos=nanos), "it") <= microseconds(CENTURY)
    with refusing():
        assert abs(wire.microseconds_of(Timestamp(seconds=seconds, nanos=nanos), "it")) < 1 << 63


@fuzz
@given(
    made_of(
        "2027-01-31",
        "0001-01-01",
        "9999-12-31",
        "T",
        "09:00",
        "23:59:59",
        "Z",
        "+23:59",
        "-23:59",
        "W05",
        "2h",
    )
    | DURATIONS
)
@example("0001-01-01T00:00+23:59")
@example("9999-12-31T23:59-23:59")
def test_a_time_as_typed_can_be_sent_or_is_refused(text):
    with refusing():
        Timestamp().FromDatetime(check_time(options.time_ago(text, "--since"), "since"))


PARTS = st.sampled_from(["*", "0", "1", "2", "5", "29", "31", "L", "LW", "5L", "FEB", "mon", "?"])
ODD_FIELDS = PARTS | st.builds("{}{}{}".format, PARTS, st.sampled_from("-/,#"), PARTS | NUMBERS)
# Mostly stars, or hardly a line would get past its first field.
LINES = st.builds(
    lambda odd, seconds: " ".join(odd.get(place, "*") for place in range(5 + seconds)),
    st.dictionaries(st.integers(0, 5), ODD_FIELDS, max_size=4),
    st.booleans(),
)
ZONES = st.sampled_from(["UTC", "Europe/Paris", "Australia/Lord_Howe", "Pacific/Apia"])


@fuzz
@given(LINES, ZONES, st.datetimes(datetime(2000, 1, 1), datetime(2100, 1, 1), timezones=st.just(UTC)))
def test_a_cron_line_gives_rising_ticks_or_is_refused(line, zone, start):
    with refusing():
        ticks = [start, *islice(Cron(line, zone).after(start), 3)]
        assert all(earlier < later for earlier, later in pairwise(ticks))


@fuzz
@given(made_of("* ", "* * * * ", "@daily", "*/", ",", "-", "L", "#"), ZONES | TEXT)
def test_any_text_is_a_cron_line_or_is_refused(line, zone):
    with refusing():
        assert len(Cron(line, zone).line.split()) in (5, 6)
