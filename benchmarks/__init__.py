"""Benchmarks of aitken against its peers. `benchmarks/run` is the entry point."""
