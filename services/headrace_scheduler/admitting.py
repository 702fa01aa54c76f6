"""Moving the lines at limits: freeing the slots that were given up, and admitting those next in turn."""

from headrace.names import new_id
from headrace_lifecycle import tickets
from headrace_lifecycle.signals import Admitted
from headrace_scheduler.catalog import Catalog
from headrace_scheduler.records import encode
from headrace_store import gates, signalling
from headrace_store.database import Connection

_STIRS_PER_COMMIT = 500
_TICKETS_PER_COMMIT = 1000
_NO_LIMIT = 1 << 62


async def admit(tx: Connection, catalog: Catalog, now: int) -> bool:
    """Returns whether anything was done."""
    if not (stirs := await gates.claim_stirs(tx, now, _STIRS_PER_COMMIT)):
        return False
    taken, sizes = {stir.gate: 0 for stir in stirs}, dict[str, int]()
    for name, count, size in await tx.fetch(gates.NAMED, names=list(taken)):
        taken[name], sizes[name] = count, size
    for stir in stirs:
        # No deploy sets a shared limit, so the latest to join does.
        if stir.size is not None and (stir.gate not in sizes or stir.deployment == gates.SHARED):
            sizes[stir.gate] = stir.size
    deployed = {name: await _deployed_size(tx, catalog, name) or size for name, size in sizes.items()}
    # An admission cannot be taken back, so a replica that may have missed a deploy raises no limit.
    if any(deployed[name] > sizes[name] for name in sizes) and not await catalog.knows_every_worker(tx):
        return False
    sizes = deployed

    leaving = [stir.leaving for stir in stirs if stir.leaving]
    never_admitted = {id for (id,) in await tx.fetch(gates.TAKE_OUT, ids=leaving)} if leaving else ()
    for stir in stirs:
        if stir.leaving and stir.leaving not in never_admitted:
            taken[stir.gate] -= 1

    rooms = {name: size - taken[name] for name, size in sizes.items() if size > taken[name]}
    most = min(max(rooms.values(), default=1), max(_TICKETS_PER_COMMIT // (len(rooms) or 1), 1))
    admitted, again = [], []
    for name, head in (await gates.heads(tx, list(rooms), most)).items():
        admitted += head[: rooms[name]]
        taken[name] += min(len(head), rooms[name])
        if len(head) == most < rooms[name]:
            again.append(gates.stir(name, now))
    holders = map(gates.holder_of, admitted)
    await tx.write_all(
        (gates.DROP_STIRS, [stir[:2] for stir in stirs]),
        (gates.STIR, again),
        (gates.LEAVE_LINE, [(ticket,) for ticket in admitted]),
        (gates.SAVE, [(name, count, sizes[name]) for name, count in taken.items() if count]),
        (gates.DROP, [(name,) for name, count in taken.items() if not count]),
        (signalling.SEND, [("", id, new_id(), encode(Admitted(serial))) for id, serial in holders]),
    )
    return True


async def _deployed_size(tx: Connection, catalog: Catalog, gate: str) -> int | None:
    """A deploy that changes or removes a limit does so for older versions too, if it still has the step."""
    deployment, step, _, _ = gate.split("/")
    tree = await catalog.deployed(tx, deployment)
    if tree is None or (step and step not in tree.steps and step not in tree.offered):
        return None
    limit = tickets.limit_of(gate, tree.limits_of(step))
    return limit.size if limit else _NO_LIMIT
