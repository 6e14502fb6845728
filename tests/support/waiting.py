import time

PATIENCE = 45
BRISK = 0.01


def eventually(condition, patience=PATIENCE, longest_rest=0.06):
    """Wait until `condition()` is true, and return what it gave.

    Looking takes CPU time from what is awaited, so a long wait looks less often.
    """
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < patience, f"still {value!r} after {patience} s"
        time.sleep(min(BRISK + waited / 3, longest_rest))
    return value
