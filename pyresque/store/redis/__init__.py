"""Reaching Redis and running scripts on it. Nothing here knows what a job is."""
