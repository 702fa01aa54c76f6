"""Benchmarks. Run them on a machine that is doing nothing else."""
