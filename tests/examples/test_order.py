import re

import pytest

from examples.order import order, payments

SMALL, LARGE = ({"id": 7, "cents": cents, "address": "1 Mill Lane"} for cents in (500, 250_000))


@pytest.fixture
def place(headrace):
    headrace.register(payments, order)

    def place(body, paid=True):
        [id] = headrace.post("order", body).execution_ids
        if paid:
            headrace.post("payments", {"order": 7, "reference": "pay-1"})
        headrace.settle()
        return id

    return place


def links(headrace, id):
    [line] = headrace.client.executions.logs(id)
    return re.findall(r"http\S+", line.text)


def cleanup_log(headrace, id):
    headrace.settle()
    executions = headrace.client.executions
    return [line.text for line in executions.logs(executions.get(id).cleanup_id)]


def test_a_small_order_ships_once_it_is_paid(headrace, place):
    done = headrace.client.executions.get(place(SMALL))

    assert (done.output, done.cleanup_id) == ("shipped to 1 Mill Lane", None)


def test_a_large_order_ships_once_it_is_approved_too(headrace, place):
    approve, _ = links(headrace, id := place(LARGE))

    headrace.post(approve)

    assert headrace.client.executions.wait(id).output == "shipped to 1 Mill Lane"


def test_a_refusal_is_refunded(headrace, place):
    _, refuse = links(headrace, id := place(LARGE))

    headrace.post(refuse)

    assert cleanup_log(headrace, id) == ["refunded pay-1", "told the customer: CANCELLED_BY_HOOK"]


def test_a_cancellation_is_refunded(headrace, place):
    id = place(LARGE)

    headrace.post("cancellations", {"order": 7})

    assert cleanup_log(headrace, id) == ["refunded pay-1", "told the customer: CANCELLED_BY_EVENT"]


def test_an_order_that_cannot_be_shipped_is_refunded(headrace, place):
    id = place(SMALL | {"address": None})

    assert cleanup_log(headrace, id) == ["refunded pay-1", "told the customer: STEP_FAILED"]


def test_an_order_that_is_never_paid_has_nothing_to_refund(headrace, place):
    id = place(SMALL, paid=False)

    headrace.advance("1d")

    assert cleanup_log(headrace, id) == ["told the customer: PAUSE_EXPIRED"]
