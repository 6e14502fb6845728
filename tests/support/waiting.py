import time

PATIENCE = 45


def eventually(condition, patience=PATIENCE):
    """Wait until `condition()` is true, and return what it gave."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still {value!r} after {patience} s"
        time.sleep(0.01)
    return value
