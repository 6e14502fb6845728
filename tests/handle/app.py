"""The jobs that the PHP application has stubs for."""

from dataclasses import dataclass

from samples import mark, wait, wait_at

from pyresque import Flow, current_job, group, job


@job(r"App\Search", queue="q", reply=True)
def search(text: str, limit: int | None = 10, page: int = 1):
    if not text:
        raise ValueError("Text must not be empty")
    return [text, limit, page]


@dataclass
class Shop:
    id: int


@job(r"App\Reindex", queue="q", unique=True, unique_key="{shop.id}:{language}")
def reindex(shop: Shop, since: int, language: str = "en"):
    mark([shop.id, since])
    return since


@job(r"App\Locked", queue="q", lock="one")
def locked(name: str):
    mark(name)
    current_job().progress({"name": name})
    wait_at()


@job(r"App\Many", queue="q")
def many() -> Flow:
    return group(wait.using(queue="unserved").prepare() for _ in range(3))
