"""Only mypy reads this, beside the manual's samples. It fails on an `ignore` that is not needed."""

from pyresque import AsyncResque, Resque, job


@job("Double")
def double(number: int) -> int:
    return number * 2


async def main() -> None:
    Resque().wait(double.using(track=True).enqueue(1))
    Resque().status(double.using(track=True).enqueue(1))
    await AsyncResque().wait(await double.using(track=True).enqueue_async(1))
    double.using(track=True).enqueue("one")  # type: ignore[arg-type]
    double.using(trak=True)  # type: ignore[call-arg]
