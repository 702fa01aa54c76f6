"""Private servers and Headrace processes on loopback, for the tests and the benchmarks."""
