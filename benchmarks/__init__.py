"""pyresque beside php-resque and its peers. Run `python -m benchmarks --help` (Linux)."""
