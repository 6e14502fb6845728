"""PHP's exceptions as Python's, so that records and retry policies treat them like any other."""

import functools
from itertools import takewhile

from pyresque import errors
from pyresque.errors import DirtyExit, ForeignError
from pyresque.php.channel import Thrown
from pyresque.wire.payload import class_key
from pyresque.wire.records import exception_name

_OUR_CALL = "): Pyresque\\Host\\"
_UNQUALIFIED = {"__module__": "builtins"}

PhpDirtyExit = type(exception_name(DirtyExit), (ForeignError, DirtyExit), _UNQUALIFIED)
"""One without Python's stack, which would say nothing about the job."""

OUR_EXCEPTIONS = {
    class_key(exception_name(kind))
    for kind in vars(errors).values()
    if isinstance(kind, type) and issubclass(kind, Exception)
}
"""What `retry_on` may name though PHP has no such class."""


@functools.cache
def exception_class(name: str, parents: tuple[str, ...] = ()) -> type[ForeignError]:
    """A class that is recorded under `name`, and that `retry_on` also knows by each parent's."""
    bases = tuple(map(exception_class, parents)) or (ForeignError,)
    return type(name, bases, _UNQUALIFIED)


def as_exception(thrown: Thrown) -> ForeignError:
    error = exception_class(thrown.name, tuple(thrown.parents))(thrown.message)
    lines = thrown.backtrace.split("\n")
    error.backtrace = "\n".join(takewhile(lambda line: _OUR_CALL not in line, lines))
    return error
