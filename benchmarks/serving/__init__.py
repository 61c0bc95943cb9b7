"""Serving benchmarks. They need Linux, two cores and wrk."""
