"""Stubs generated from protos/headrace/v1 by `make stubs`."""
