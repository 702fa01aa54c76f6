import json
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from types import MappingProxyType
from uuid import UUID

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from headrace import InvalidArgument, values
from headrace.outputs import Outputs

NOON = datetime(2027, 1, 31, 12, tzinfo=UTC)
ID = "12345678-1234-5678-1234-567812345678"


class Order(BaseModel):
    id: UUID
    placed: datetime
    total: Decimal


@dataclass
class Box:
    content: object


class Colour(Enum):
    RED = "red"


def stored(value):
    return values.decode(values.encode(value, "it"), "it")


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (NOON, "2027-01-31T12:00:00Z"),
        (date(2027, 1, 31), "2027-01-31"),
        (UUID(ID), ID),
        (Decimal("0.10"), "0.10"),
        (Colour.RED, "red"),
        ((1, 2), [1, 2]),
        (Counter("aa"), {"a": 2}),
        ({7: "a", UUID(ID): "b"}, {"7": "a", ID: "b"}),
        (Box([Box(NOON)]), {"content": [{"content": "2027-01-31T12:00:00Z"}]}),
        (
            Box(Order(id=ID, placed=NOON, total="9.90")),
            {"content": {"id": ID, "placed": "2027-01-31T12:00:00Z", "total": "9.90"}},
        ),
    ],
)
def test_common_types_encode_as_expected(value, expected):
    assert stored(value) == expected


@pytest.mark.parametrize("plain", ["<b>", 7, 1.5])
def test_subclasses_of_text_and_numbers_encode_as_their_base(plain):
    subclass = type("Special", (type(plain),), {"__str__": lambda self: "not the value"})

    assert stored([subclass(plain)]) == [plain]


def test_any_mapping_encodes_as_an_object():
    assert stored(MappingProxyType({"at": NOON})) == {"at": "2027-01-31T12:00:00Z"}
    assert stored(Outputs({"first": b"[1]"})) == {"first": [1]}


# Only low surrogates, since JSON reads a high one followed by a low one as a single character.
texts = st.text(st.characters(codec="utf-8") | st.sampled_from('\0\\"u\udc00\udfff'))
scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(10**40), 10**40)
    | st.floats(allow_nan=False, allow_infinity=False)
    | texts
)


@settings(
    derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
@given(st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(texts, inner), max_leaves=8))
def test_any_json_value_comes_back_the_same_from_valid_utf8(value):
    encoded = values.encode(value, "it")

    # Unlike equality, repr tells 1 from 1.0 and True.
    assert repr(values.decode(encoded, "it")) == repr(value)
    assert json.loads(encoded.decode("utf-8")) == value


def circular():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"a": [object()]}, "type object"),
        (float("nan"), "Out of range float"),
        (Box(float("inf")), "Out of range float"),
        ({(1, 2): 3}, "keys must be"),
        (circular(), "recursion"),
    ],
)
def test_what_json_cannot_hold_is_refused_with_the_cause(value, cause):
    with pytest.raises(
        InvalidArgument, match=f"the output cannot be encoded as JSON: .*{cause}.*; use dicts"
    ):
        values.encode(value, "the output")


@pytest.mark.parametrize("data", [b"", b"{", b"\xff", b"[" * 100_000], ids=lambda data: repr(data[:3]))
def test_what_is_not_json_is_refused_by_name(data):
    with pytest.raises(InvalidArgument, match="the body is not JSON"):
        values.decode(data, "the body")


def test_a_missing_output_names_the_steps_that_have_one():
    outputs = Outputs({"first": b"1"})

    assert (outputs.get("second"), "second" in outputs) == (None, False)
    with pytest.raises(KeyError, match="finished: first"):
        outputs["second"]
