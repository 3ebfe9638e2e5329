"""Real processes and a real broker, for the benchmarks and tests that need them."""
