"""Defining jobs and deciding what becomes of them. Nothing here knows Redis."""
