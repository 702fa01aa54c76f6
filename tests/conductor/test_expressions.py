import random
from contextlib import suppress
from datetime import UTC, datetime

import pytest

from headrace.errors import InvalidArgument
from headrace_conductor import expressions, waits

DATA = {
    "n": 10**30,
    "text": "${a.n}",
    "key": "n",
    "nothing": None,
    "odd key-1": {"a.b": True},
    "map": {"x": 1, "y": [None, "z"]},
    "list": [{"id": 1, "tag": "a"}, {"id": 2, "tag": "$,.."}],
}
NOW = datetime(2030, 1, 1, tzinfo=UTC)


async def lookup(keys):
    return DATA if keys[0] == "a" else None


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("${a.n}", 10**30),
        ({"${a.key}": [{"deep": "${ a.map.x }"}, 5]}, {"${a.key}": [{"deep": 1}, 5]}),
        ("${a.map} ${a.nothing} ${a.missing}", "{x=1, y=[null, z]} null null"),
        (["${a.missing.more}", "${b.c}", "${a.list[9].id}", "${a.key.more}", "${a.key[0]}"], [None] * 5),
        (["${}", "$${a.n}", "$${x} ${a.key}", "${a.n", "}$ {"], ["", "${a.n}", "${x} n", "${a.n", "}$ {"]),
        ("${a.${a.key}}", 10**30),
        (["${a.text}", "<${a.text}>"], ["${a.n}", "<${a.n}>"]),
        ("${a.odd key-1['a.b']}", True),
        (["${a.list[1].id}", "${a.list[-1].id}", "${a.list.[0].id}"], [2, 2, 1]),
        (["${a.list[*].id}", "${a..id}", "${a.list[0,1].id}", "${a.list[:2].id}"], [[1, 2]] * 4),
        (["${a.list[?(@.id > ${a.map.x})].id}", "${a.list[?(@.tag == '$,..')].id}"], [[2], [2]]),
        (["${a.list.length()}", "${a.list[*].id.sum()}", "${a.n.length()}"], [2, 3, None]),
    ],
)
async def test_a_template_resolves(template, expected):
    assert await expressions.resolve(template, lookup) == expected


@pytest.mark.parametrize(
    "template",
    [
        "${a.list[}",
        "${a.list.shuffle()}",
        "${a.list[?(@.tag =~ /(a+)+b/)]}",
        "${a.list[?match(@.tag, '(a+)+b')]}",
        "${a.list[?(@.id in $..id)]}",
        "${a..*..*..*}",
        "${a[*,*][*,*][*,*]}",
        pytest.param("${a" + "[" * 1_000_000 + "}", id="long"),
        pytest.param("${" * 500_000 + "}" * 500_000, id="deep"),
    ],
)
def test_a_path_that_is_wrong_or_unbounded_is_refused(template):
    with pytest.raises(InvalidArgument):
        list(expressions.paths_in(template))


async def test_any_text_resolves_or_is_refused():
    chance, resolved = random.Random(1), 0
    pieces = ["${", "$${", ".list", ".map", "..", "[0]", "[?(", ")]", ".id", "==", "1e999", ".length()"]
    pieces += [*"}a.[]@'\"*,:-\\(~#|!", chr(0xD800)]
    for _ in range(3000):
        text = "${a" + "".join(chance.choices(pieces, k=chance.randrange(7))) + "}"
        plain = text.replace("$", "").replace("{", "${")
        assert await expressions.resolve(plain.replace("${", "$${"), lookup) == plain
        with suppress(InvalidArgument):
            list(expressions.paths_in(text))
            resolved += await expressions.resolve(text, lookup) is not None
    assert resolved > 300


@pytest.mark.parametrize(
    ("inputs", "seconds"),
    [
        ({"duration": "1 day 2 HRS 3m 4 seconds"}, 93_784),
        ({"duration": "0s"}, 0),
        ({"until": "2030-01-02"}, 86_400),
        ({"until": "2030-01-01 01:30"}, 5400),
        ({"wait_until": "2030-01-01 00:00 PST"}, 8 * 3600),
        ({"until": "2030-01-01 00:00 GMT-02:30"}, 9000),
        ({"until": "2030-01-01 00:00 Europe/Paris"}, -3600),
    ],
)
def test_a_wait_is_due(inputs, seconds):
    assert waits.due_of(inputs, NOW) == (NOW.timestamp() + seconds) * 1000


def test_any_wait_is_due_in_range_or_is_refused():
    chance, due = random.Random(2), 0
    pieces = ["0001-01-01", "9999-12-31", "2030-02-30", " 00:00", " 24:61", " ", "+", "-", "23", "9" * 10]
    pieces += ["d", "h", "s", "GMT", "Europe", "/", "..", "\0", "\ud800", "٣", " " * 10_000, "9" * 10_000]
    for _ in range(3000):
        inputs = {
            chance.choice(["duration", "until"]): "".join(chance.choices(pieces, k=chance.randrange(1, 5)))
        }
        with suppress(InvalidArgument):
            assert abs(waits.due_of(inputs, NOW)) < 1 << 47
            due += 1
    assert due > 50
