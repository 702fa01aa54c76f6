from datetime import timedelta

import pytest

from headrace import InvalidArgument
from headrace.durations import parse_duration


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("500ms", timedelta(milliseconds=500)),
        ("30s", timedelta(seconds=30)),
        ("5m", timedelta(minutes=5)),
        ("1.5h", timedelta(minutes=90)),
        ("90d", timedelta(days=90)),
        ("2w", timedelta(days=14)),
        ("0s", timedelta(0)),
        ("1h30m", timedelta(minutes=90)),
        (" 1 H 30 S\n", timedelta(seconds=3630)),
        ("250MS", timedelta(milliseconds=250)),
        (timedelta(days=36_000, microseconds=1), timedelta(days=36_000, microseconds=1)),
    ],
)
def test_a_duration_is_read(given, expected):
    assert parse_duration(given, "delay") == expected


@pytest.mark.parametrize("given", [30, 1.5, "30", None, "", "s", "1y", "1,5s", "1e3s", "5M", "1h30"])
def test_bare_numbers_and_doubtful_text_are_refused_with_an_example(given):
    with pytest.raises(InvalidArgument, match=r'delay is .*not a duration.*"30s"'):
        parse_duration(given, "delay")


@pytest.mark.parametrize("given", ["-1s", timedelta(seconds=-1), timedelta.max, "999999999999999w"])
def test_a_duration_out_of_range_is_refused(given):
    with pytest.raises(InvalidArgument, match="between zero and 100 years"):
        parse_duration(given, "delay")
