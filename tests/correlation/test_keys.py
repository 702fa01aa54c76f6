import sys

from headrace.keys import keys_in


def test_a_key_of_any_depth_is_read_or_absent_and_never_an_error():
    depths = range(1, sys.getrecursionlimit() + 50)

    keys = [keys_in(b'{"id": %b}' % (b"[" * depth + b"]" * depth), {}, ["id"])["id"] for depth in depths]

    assert keys[0] == "[]" and max(map(len, keys)) <= 100
