"""Benchmarks of finding and calling tools. Each module prints one JSON object."""
