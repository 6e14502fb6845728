"""The jobs of `test_fair.py`."""

import os
from dataclasses import dataclass

from samples import mark, wait_at

from pyresque import job

FAIR = {} if os.environ.get("UNFAIR") else {"fair": "{tenant}"}


@job("Export", queue="q", **FAIR)
def export(n: int, tenant: str | None = None, gate: str = "."):
    mark(f"{tenant or '-'}{n}")
    wait_at(gate)


@job("Import", **FAIR)
async def import_(n: int, tenant: str):
    mark(f"{tenant}{n}")


@job("Locked", lock="{tenant}", rate="20/0.05s", rate_key="{tenant}", **FAIR)
def locked(n: int, tenant: str):
    mark(f"{tenant}{n}")


@job("Unique", queue="q", unique=True, unique_key="{tenant}", **FAIR)
def unique(n: int, tenant: str):
    mark(f"{tenant}{n}")


@job("Secret", **({"fair": "{api_key}"} if FAIR else {}))
def secret(api_key: str): ...


@dataclass
class Row:
    n: int
    tenant: str


@job("Rows", batch=120, **FAIR)
def rows(items: list[Row]):
    mark([f"{row.tenant}{row.n}" for row in items])
