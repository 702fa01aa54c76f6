"""`headrace check`: whether what is stored keeps the scheduler's invariants.

It only reads, a page to a snapshot. Each rule compares rows that one commit writes together, so
it holds in every snapshot, whatever else is going on.
"""

from headrace_scheduler.audit.findings import Findings, Problem
from headrace_scheduler.audit.passes import audit

__all__ = ["Findings", "Problem", "audit"]
