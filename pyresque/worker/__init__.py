"""The pool, the worker, and the runner that performs the jobs."""
