-- In place of forwarding.lua, for a worker that takes every job.
local screen = false
