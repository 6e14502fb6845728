"""Delayed and recurring jobs."""
