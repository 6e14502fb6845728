"""mypy reads this beside the manual's samples, and fails on an `ignore` that is not needed."""

from pyresque import AsyncResque, Job, Resque, job


@job("Double")
def double(number: int) -> int:
    return number * 2


@job(r"App\Thumbnail", queue="images")
def thumbnail(path: str, delay: int = 200) -> str:
    return path


@job("Note")
class Note(Job):
    def perform(self) -> None: ...


async def only_for_mypy() -> None:
    Resque().wait(double.using(track=True).enqueue(1))
    Resque().status(double.using(track=True).enqueue(1))
    await AsyncResque().wait(await double.using(track=True).enqueue_async(1))
    double.using(track=True).enqueue("one")  # type: ignore[arg-type]
    double.using(trak=True)  # type: ignore[call-arg]
    thumbnail.enqueue(path=1)  # type: ignore[arg-type]
    thumbnail.using().enqueue()  # type: ignore[call-arg]
    thumbnail.prepare(path=1)  # type: ignore[arg-type]
    thumbnail.using(delay=1).prepare()  # type: ignore[call-arg]


if __name__ == "__main__":
    assert thumbnail("direct").upper() == "DIRECT"
    thumbnail.enqueue("a.png", delay=5)
    thumbnail.using(queue="q", track=True).enqueue(path="b.png")
    thumbnail.using(delay=60).enqueue(path="c.png")
    Note.using(queue="q").enqueue(user_id=1)
    thumbnail.enqueue(pth="x")  # type: ignore[call-arg]
