"""`headrace` with its fence broken: a stale token passes for that of whichever attempt now has a worker."""

from headrace_cli.main import main
from headrace_lifecycle.state import State

_fenced = State.claimed


def _unfenced(state, token):
    return _fenced(state, token) or next((task for task in state.tasks.values() if task.claim), None)


State.claimed = _unfenced
main()
