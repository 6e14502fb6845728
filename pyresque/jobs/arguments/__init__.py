"""Fitting what PHP sent to a handler's parameters. `binding.py` is the way in."""
