"""Job code is written as the body of a function, where the linter sees it.

The test never calls that function. Its body becomes a module, which another process imports.
"""

import inspect
import re
import textwrap


def source_of(code):
    """The body may use those variables of its test that hold plain values."""
    if isinstance(code, str):
        return textwrap.dedent(code)
    variables = inspect.getclosurevars(code).nonlocals
    body = re.split(r"(?m)^ *def .*\n", inspect.getsource(code), maxsplit=1)[1]
    body = re.sub(r"\**paste\((\w+)\)", lambda name: str(variables[name[1]]), textwrap.dedent(body))
    return "".join(f"{name} = {value!r}\n" for name, value in variables.items()) + body


def paste(variable):
    """Stands for the code in a variable: one line, or after `**` some keyword arguments."""
    raise NotImplementedError("Only source_of() can paste.")


def defined_with(keyword):
    """For a test of both kinds of job. Each `async def` becomes `keyword`."""
    return lambda code: source_of(code).replace("async def", keyword)
