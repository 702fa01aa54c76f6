"""What follows a commit. Nothing is sent, answered or announced until it is stored."""

import time
from collections.abc import Awaitable
from operator import itemgetter

from headrace.errors import HeadraceError, Unavailable
from headrace.statuses import ExecutionStatus
from headrace.v1.notices_pb2 import Notice
from headrace_lifecycle.claims import Heartbeat
from headrace_runtime import bus, metrics, rpc
from headrace_runtime.logs import log
from headrace_scheduler import counts
from headrace_scheduler.agenda import CONTENDED, Agenda
from headrace_scheduler.commit import Commit
from headrace_scheduler.entries import Entry
from headrace_scheduler.orders import Order
from headrace_scheduler.waiters import Waiters
from headrace_store.database import Row

# How long another replica counts as present after it was heard, in seconds.
_COMPANY = 5
_RUNNING, _DUE_AT = ExecutionStatus.RUNNING, itemgetter(2)


class Aftermath:
    def __init__(self, notices: bus.Bus, agenda: Agenda, waiters: Waiters, public_url: str) -> None:
        self._bus, self._agenda, self._waiters, self._public_url = notices, agenda, waiters, public_url
        self.commits_open = 0
        self._company_until = time.monotonic() + _COMPANY

    def note_company(self) -> None:
        """Only schedulers listen to what a commit announces, so one that is alone saves itself the notices."""
        if time.monotonic() >= self._company_until:
            # The newcomer must look for what went unsaid since it last looked.
            self._bus.publish(bus.CATALOG, Notice())
        self._company_until = time.monotonic() + _COMPANY

    async def of(self, commit: Commit, storing: Awaitable[None]) -> HeadraceError | None:
        """Wait for a commit, and act on it. Returns why it failed, if it did."""
        self.commits_open += 1
        began = time.perf_counter()
        try:
            await storing
        except Unavailable as error:
            counts.FAILED_COMMITS["unavailable",] += 1
            self._agenda.alarm.note_outage()
            self._abandon(commit)
            return error
        except Exception:
            counts.FAILED_COMMITS["internal",] += 1
            self._abandon(commit)
            for execution_id in {*commit.entries, *(order.execution_id for order in commit.orders)}:
                self._agenda.aside.put_faulty(execution_id)
            return rpc.internal_error()
        finally:
            self.commits_open -= 1
        if commit.entries:
            metrics.COMMITS.observe(time.perf_counter() - began, ("scheduler",))
        self._settle(commit)
        return None

    def _settle(self, commit: Commit) -> None:
        agenda, changes, births = self._agenda, commit.changes, commit.births
        for id in commit.faulty:
            agenda.aside.put_faulty(id)
        changed, running, ended, revoked = list[str](), list[str](), list[str](), list[str]()
        jobs: list[Row] = []
        timed = False
        for id, entry in commit.entries.items():
            if not commit.holds(entry):
                self._undo(entry, commit)
                # A stale cache can be put right at once; a lock needs a moment.
                agenda.aside.put(id, CONTENDED / 1e6 if entry.fresh else 0, entry.orders)
                continue
            if entry.fired and not timed:
                timed = counts.time_timer(entry, commit.now)
            self._act_on(entry, commit)
            revoked += entry.revoked
            # Not only its new jobs: a claim may have skipped the others while this commit had it locked.
            jobs += entry.job_rows
            if entry.history:
                (running if entry.state.status is _RUNNING else changed).append(id)
            if entry.state.reason is not None:
                ended.append(id)
        for order in commit.orders:
            if order.execution_id not in commit.entries:
                self._dismiss(order)
        if ended:
            self._waiters.lately.update(ended)
        agenda.revoke(revoked)
        if births is not None:
            jobs += births.jobs
            agenda.ring_by(min(births.timers, default=None))
        if changes.signals or (births and births.signalled):
            agenda.signal_by(commit.now)
        elif changes.stirs:
            agenda.signal_by(min(due_at for _, due_at, *_ in changes.stirs))
        if changes.set_timers:
            agenda.ring_by(min(map(_DUE_AT, changes.set_timers)))
        queues: dict[str, int] = {}
        for _, queue, rank, _ in jobs:
            queues[queue] = min(rank, queues[queue]) if queue in queues else rank
        agenda.look_for_work(queues.items())
        if time.monotonic() < self._company_until and (
            queues or changed or running or revoked or any(commit.in_hand.values())
        ):
            notice = Notice(
                ready_queues=queues,
                changed_executions=changed,
                running_executions=running,
                revoked_tokens=revoked,
                queues_in_hand=commit.in_hand,
                replica=agenda.dispatch.packing.replica,
            )
            self._bus.publish(bus.WORK, notice)

    def _dismiss(self, order: Order) -> None:
        """Unless it is only set aside, the worker spoke of an execution that does not exist."""
        if self._agenda.aside.keep_back([order]) and order.stream:
            if order.report is not None:
                order.stream.acknowledge(order.report)
            elif isinstance(order.command, Heartbeat):
                order.stream.revoke(order.command.token)

    def _act_on(self, entry: Entry, commit: Commit) -> None:
        record, state, agenda = entry.record, entry.state, self._agenda
        id = record.id
        if id in commit.written:
            counts.count(entry)
            entry.stored()
        # A caller who finds an execution cached counts on this replica's next commit to answer.
        if entry.fresh:
            agenda.aside.forgive(id)
            if entry.handouts:
                agenda.cache[id] = record
        if not entry.handouts and (entry.fresh or state.status is not _RUNNING):
            agenda.cache.pop(id, None)
        for handout in entry.handouts:
            if handout.stream.ended:
                agenda.hand_back(handout.token)
            elif handout.token in handout.stream.held:
                try:
                    commit.supplies.send(entry, handout, self._public_url)
                except (ValueError, LookupError):
                    # Its lease runs out, so the task fails in the ordinary way.
                    log.exception("a task's inputs could not be read", execution_id=id)
                    del handout.stream.held[handout.token]
        for order in entry.orders:
            if order.stream is not None and order.report is not None:
                order.stream.acknowledge(order.report)
        if state.reason is not None or id in self._waiters.watched:
            self._waiters.tell(id, state.status, record.revision, entry.result)

    def _undo(self, entry: Entry, commit: Commit) -> None:
        self._agenda.cache.pop(entry.record.id, None)
        for handout in entry.handouts:
            handout.stream.held.pop(handout.token, None)
        self._agenda.look_for_work(commit.queues)
        if entry.fired:
            self._agenda.ring_by(commit.now + CONTENDED, floor=0)

    def _abandon(self, commit: Commit) -> None:
        """The commit may or may not have gone through. Its orders are safe to repeat."""
        self._agenda.inbox.put_back(commit.orders)
        self._agenda.look_for_work(commit.queues)
        self._agenda.ring_by(commit.now, floor=0)
        for entry in commit.entries.values():
            self._undo(entry, commit)
            for handout in entry.handouts:
                self._agenda.hand_back(handout.token)
