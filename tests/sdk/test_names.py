import pytest

from headrace import InvalidArgument
from headrace.names import check_name, is_id, new_id


@pytest.mark.parametrize("name", ["a", "_private", "orders.v2-eu", "7", "größe", "x" * 128])
def test_a_name_is_accepted(name):
    assert check_name(name, "step") == name


@pytest.mark.parametrize(
    "name",
    ["", "a b", "a/b", "..", "-a", "a\n", "a\0", "\x1b[2J", "\ud800", "x" * 129, "x" * 99_999, None, 7],
    ids=lambda name: ascii(name)[:12],
)
def test_a_name_unfit_for_a_url_or_a_terminal_is_refused_in_one_short_line(name):
    with pytest.raises(InvalidArgument, match="cannot name a step; use 1 to 128") as refused:
        check_name(name, "step")

    assert str(refused.value).isprintable()
    assert len(str(refused.value)) < 400


def test_ids_are_distinct_and_recognised():
    ids = {new_id() for _ in range(1000)}

    assert len(ids) == 1000
    assert all(map(is_id, ids))
    assert not any(map(is_id, ["", "g" * 32, "a" * 31, "a" * 32 + "\n"]))
