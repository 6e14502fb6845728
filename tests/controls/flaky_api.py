"""Jobs that call an API, which is down while there is a file named `down`."""

from pathlib import Path

from samples import mark, wait_at

from pyresque import Retry, job


def call(n, gate=".", fails=False):
    mark(n)
    wait_at(gate)
    if Path("down").exists():
        raise Retry(after="1h", hold=True) from ConnectionError("refused")
    if fails:
        raise ValueError("not found")


@job("Plain")
def plain(n: int, gate=".", fails=False):
    call(n, gate, fails)


@job("Timed", timeout=1)
def timed(n: int, gate="."):
    call(n, gate)


@job("Expiring", expires="1h")
def expiring(n: int):
    call(n)


@job("Locked", lock="account:{account}", rate="1000/s")
def locked(n: int, account: int):
    call(n)


@job("Other", lock="account:{account}")
def other(account: int):
    wait_at()


@job("Read", rate="1000/s", rate_key="api:{tenant}")
def read(n: int, tenant: str):
    call(n)


@job("Write", rate="1000/s", rate_key="api:{tenant}")
def write(n: int, tenant: str):
    call(n)


@job("Bulk", batch=3, linger=30, rate="1000/m", rate_key="api:a")
def bulk(items: list[dict]):
    call([item["n"] for item in items])
