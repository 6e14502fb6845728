"""Enqueueing from Django. For the worker's side, see `pyresque.django.setup`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from django.db import transaction

from pyresque.jobs import sending
from pyresque.wire.outgoing import NewJob


def on_commit(using: str | None = None) -> AbstractContextManager[None]:
    """Each enqueue in the block waits for its transaction to commit."""
    outer = sending.diversion.get()

    def postpone(sender: sending.Sender, jobs: Sequence[NewJob]) -> None:
        def send() -> None:
            with sending.diverted(outer):
                sender.send(jobs)

        transaction.on_commit(send, using)

    return sending.diverted(postpone)
