"""The only code that talks to Redis. Each operation that takes several steps is a Lua file."""
