"""The chaos run: real workers under random faults, then an account of every job."""
