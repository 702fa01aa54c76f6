from headrace_runtime.settings import Settings
from headrace_scheduler.audit import audit


def problems_in(headrace):
    """What `headrace check` would say of a fixture's database."""
    findings = headrace._submit(audit(headrace._rig.db, Settings())).result()
    assert findings.executions and not findings.unchecked
    return findings.problems
