from pyresque import current_job, job
from tests.support.marks import mark, wait_at
from tests.support.records import OWN


def flow_jobs():
    from pathlib import Path

    @job("Add", queue="q")
    def add(n: int):
        mark(n)
        return n + (current_job().previous or 0)

    @job("Previous", queue="q")
    async def previous():
        return current_job().previous

    @job("Row", queue="q", retry=[0] * 20)
    def row(n: int):
        return n

    @job("Mendable", queue="q")
    def mendable():
        return len(Path("mended").read_text())

    @job("Held", queue="q")
    def held():
        mark("held")
        wait_at()

    @job("Told", queue="q")
    def told(name: str, previous=None):
        mark([name, previous])

    @job("Build")
    def build(source: str):
        return eval(source)

    @job("AsyncBuild")
    async def build_async(source: str):
        return eval(source)


def build(site, source, name="Build"):
    """Push, as PHP does, a job that returns this flow."""
    return site.push(name, {"source": source})


def counts(total, complete, failed=0):
    return {"total": total, "complete": complete, "failed": failed}


def flow_keys(site):
    return site.keys(OWN + "flow*")


def stall(site):
    """As if no job of any flow had ended for a long time."""
    site.redis.zadd(OWN + "flows", dict.fromkeys(site.redis.zrange(OWN + "flows", 0, -1), 1000))
