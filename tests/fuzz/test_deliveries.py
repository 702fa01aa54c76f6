"""What strangers send: signature headers, and bodies that keys are read from."""

import gzip
import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from headrace import providers
from headrace.errors import Unauthenticated
from headrace.keys import check_path, digest, key_of, keys_in
from headrace.values import encodable
from tests.fuzz.inputs import TEXT, fuzz, made_of, refusing

SIGNATURES = made_of(
    "t=", "v1=", "v0=", "v1,", "sha256=", ",", " ", "=", "ab" * 32, "A" * 43 + "=", "1800000000"
)
HEADERS = {
    "github": ["x-hub-signature-256"],
    "stripe": ["stripe-signature"],
    "slack": ["x-slack-signature", "x-slack-request-timestamp"],
    "shopify": ["x-shopify-hmac-sha256"],
    "standard": ["webhook-id", "webhook-timestamp", "webhook-signature"],
}


@pytest.mark.parametrize("name", providers.PROVIDERS)
@fuzz
@given(values=st.lists(SIGNATURES, min_size=2, max_size=3))
@example(values=["t=\udcff", "\udcff", "\udcff"])
def test_no_header_passes_for_a_signature(name, values):
    # Intake decodes headers to text with no lone surrogates.
    headers = dict(zip(HEADERS[name], map(encodable, values), strict=False))

    with refusing(Unauthenticated):
        providers.verify(providers.PROVIDERS[name], [b"secret"], headers, b"{}", 1_800_000_000)
        pytest.fail("it was taken for signed")


@fuzz
@given(made_of("a", "order", ".", " ", "0"))
def test_a_key_path_leads_where_it_says_or_is_refused(path):
    with refusing():
        body = "found"
        for name in reversed(check_path(path, "the key").split(".")):
            body = {name: body}
        assert keys_in(json.dumps(body).encode(), {}, [path]) == {path: "found"}


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT | TEXT.map(lambda text: text * 50),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("a") | TEXT, inner, max_size=3),
    max_leaves=6,
)
DOCUMENTS = VALUES.map(lambda value: json.dumps({"a": value}).encode())
FORMS = made_of("a=", "payload=", "&", "%ff", "%00", "{}").map(lambda text: text.encode("utf-8", "replace"))
CHARSETS = st.sampled_from(
    ["utf-8", "utf-16", "utf-7", "latin-1", "hex", "rot13", "raw_unicode_escape", "undefined"]
)
MEDIA = st.sampled_from(["application/json", "application/x-www-form-urlencoded"])
ABOUT = st.fixed_dictionaries(
    {},
    optional={
        "content-type": MEDIA | st.builds("{}; charset={}".format, MEDIA, CHARSETS | TEXT),
        "content-encoding": st.sampled_from(["gzip", "identity", "br"]),
    },
)


@fuzz
@given(DOCUMENTS | DOCUMENTS.map(gzip.compress) | FORMS | st.binary(), ABOUT)
def test_any_body_gives_keys_that_can_be_stored(body, headers):
    with refusing(error=()):
        for key in keys_in(body, headers, ["a", "a.a"]).values():
            assert len(key) <= 100 and "\0" not in key and digest(key)
            assert key_of(key) == key


def test_a_body_of_any_depth_gives_a_key():
    """Writing a value again must not need more stack than reading it did."""
    for depth in range(800, 1100):
        assert len(keys_in(b'{"a":' + b"[" * depth + b"]" * depth + b"}", {}, ["a"])["a"]) <= 100
