"""Executions that sit out for a while, so that they neither spin nor hold up the rest."""

import asyncio
import random
from collections.abc import Callable, Iterable

from headrace_lifecycle.claims import Heartbeat
from headrace_scheduler.orders import Order


class Aside:
    def __init__(self, on_return: Callable[[list[Order]], None]) -> None:
        self._on_return = on_return
        self._orders: dict[str, dict[str | int, Order]] = {}
        self._strikes: dict[str, int] = {}

    @property
    def ids(self) -> list[str]:
        return list(self._orders)

    @property
    def faulty(self) -> list[str]:
        """Those that may be away for long. Once they are back, a poll finds their timers."""
        return [id for id in self._orders if id in self._strikes]

    def put(self, execution_id: str, seconds: float, orders: Iterable[Order] = ()) -> None:
        if execution_id not in self._orders:
            self._orders[execution_id] = {}
            asyncio.get_running_loop().call_later(
                seconds, lambda: self._on_return(list(self._orders.pop(execution_id).values()))
            )
        for order in orders:
            self._keep(order)

    def put_faulty(self, execution_id: str) -> None:
        """For longer each time. Chance parts it from the sound ones that it failed beside."""
        strikes = self._strikes[execution_id] = min(self._strikes.get(execution_id, 0) + 1, 8)
        self.put(execution_id, random.uniform(0, 0.25 * 2**strikes))

    def forgive(self, execution_id: str) -> None:
        self._strikes.pop(execution_id, None)

    def keep_back(self, orders: list[Order]) -> list[Order]:
        """Keep the orders of executions that are aside, and return the others."""
        if not self._orders:
            return orders
        others: list[Order] = []
        for order in orders:
            if order.execution_id in self._orders:
                self._keep(order)
            else:
                others.append(order)
        return others

    def _keep(self, order: Order) -> None:
        # A task's last heartbeat says all that the others did, and they come for as long as the fault lasts.
        key = order.command.token if type(order.command) is Heartbeat else id(order)
        kept = self._orders[order.execution_id]
        kept.pop(key, None)
        kept[key] = order
