"""An order that waits for its payment, needs approval if it is large, and is refunded if it then fails.

headrace dev examples/order.py
headrace deliver order --data '{"id": 7, "cents": 250000, "address": "1 Mill Lane"}'
headrace deliver payments --data '{"order": 7, "reference": "pay-1"}'
"""

from headrace import Context, Source, TerminalError, Workflow

LARGE = 100_000

payments = Source("payments", correlate="order")
cancellations = Source("cancellations", correlate="order")
order = Workflow("order", key="id", cancel_on=cancellations)


@order.step
def payment(ctx: Context) -> str:
    if ctx.resumed is None:
        ctx.wait_for(payments, ctx.event.json()["id"], "1d")
    return ctx.resumed.json()["reference"]


@order.undo("payment")
def refund(ctx: Context) -> None:
    # A call to a payment provider would go here, with ctx.idempotency_key.
    ctx.log("refunded %s", ctx.outputs["payment"])


@order.step
def is_large(ctx: Context) -> bool:
    return ctx.event.json()["cents"] >= LARGE


with order.switch("is_large") as on:
    with on.case(True):

        @order.step
        def approval(ctx: Context) -> None:
            if ctx.resumed is None:
                ctx.log("approve at %s or refuse at %s", ctx.resume_url, ctx.cancel_url)
                ctx.pause("3d")

    with on.default():

        @order.step
        def no_approval(ctx: Context) -> None:
            pass


@order.step
def ship(ctx: Context) -> str:
    if not (address := ctx.event.json().get("address")):
        raise TerminalError("the order has no address")
    return f"shipped to {address}"


@order.on_failure
def apologise(ctx: Context) -> None:
    ctx.log("told the customer: %s", ctx.ending.reason)
