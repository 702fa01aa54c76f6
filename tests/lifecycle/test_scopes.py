"""A scope keeps its outputs in little room, and gives them back as they were set."""

from random import Random

import msgspec
import pytest

from headrace_lifecycle.progress import Result, Scope


@pytest.mark.parametrize("seed", range(20))
def test_outputs_come_back_as_they_were_set(seed):
    rng, scope, expected, task = Random(seed), Scope(), [], 0
    for _ in range(300):
        task += rng.choices([1, 2], [20, 1])[0]
        output = rng.choices([task, Result(task, 5), 0], [20, 1, 1])[0]
        # Mostly the next step; sometimes past a case that did not run, or back to an earlier step.
        ahead = rng.choices([0, rng.randint(1, 50), -rng.randint(0, len(expected))], [100, 2, 1])[0]
        place = len(expected) + ahead
        expected += [0] * (place + 1 - len(expected))
        expected[place] = output

        scope = msgspec.msgpack.decode(msgspec.msgpack.encode(scope.with_output(place, output)), type=Scope)

        assert list(scope.outputs) == expected


def test_a_long_sequence_takes_no_more_room_as_it_goes():
    scope, sizes = Scope(), []
    for place in range(10_000):
        # One step needed a second attempt.
        scope = scope.with_output(place, place + 1 + (place > 5))
        sizes.append(len(msgspec.msgpack.encode(scope)))

    assert max(sizes) <= max(sizes[:500]) < 200
