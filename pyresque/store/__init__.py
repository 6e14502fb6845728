"""The only code that talks to Redis.

Each subject has a module here, and its scripts in `lua/SUBJECT/`. `lua/lib/` has what the scripts
share, above all the transitions of a job in `lifecycle.lua`. `redis/` has the connection.
"""
