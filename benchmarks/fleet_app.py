"""The reference workload, under as many names as HEADRACE_BENCH_DEPLOYMENTS says."""

import os

from headrace_app import reference

globals().update(
    {f"flow_{n}": reference(f"flow_{n}") for n in range(int(os.environ["HEADRACE_BENCH_DEPLOYMENTS"]))}
)
