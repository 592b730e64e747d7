"""Side-by-side timings against other packages. Run `python -m benchmarks --help`."""
