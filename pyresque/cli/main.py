"""`pyresque`."""

import gc
import os
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from pyresque.cli import (
    alerts,
    check,
    console,
    cron,
    delayed,
    demo,
    doctor,
    failed,
    flows,
    history,
    jobs,
    migration,
    overview,
    queues,
    run,
    search,
    stubs,
    workers,
)
from pyresque.errors import BadRequest, ConfigurationError, PyresqueError, StoreError
from pyresque.version import __version__

_PURPOSES = {
    "Jobs": ("show", "search", "status", "cancel", "failed", "delayed", "flows", "enqueue"),
    "Queues and workers": ("queues", "workers", "cron", "cleanup"),
    "Monitoring": ("stats", "history", "trends", "health", "doctor", "alerts", "web"),
    "Development": ("jobs", "run", "stubs", "demo"),
    "Migrating from PHP": ("check", "handover", "route", "handback"),
}
_SHARED = "Shared options"


class _Root(TyperGroup):
    """Groups the commands by purpose, and gives each of them the shared options."""

    def __init__(self, **attributes: Any) -> None:
        super().__init__(**attributes)
        _share(self, [one for one in self.params if getattr(one, "rich_help_panel", "") == _SHARED])
        purposes = {name: purpose for purpose, names in _PURPOSES.items() for name in names}
        for name, command in self.commands.items():
            command.rich_help_panel = purposes.get(name)  # type: ignore[attr-defined]
        order = dict.fromkeys([*purposes, *self.commands])
        self.commands = {name: self.commands[name] for name in order if name in self.commands}

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (BadRequest, ConfigurationError) as error:
            console.fail(str(error), console.BAD_USAGE)
        except StoreError as error:
            console.fail(str(error), console.REDIS_TROUBLE)
        except PyresqueError as error:
            console.fail(str(error))


class _Command(TyperCommand):
    """Always takes --yes, and refuses a repeated option of which Typer would keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not any("--yes" in option.opts for option in self.params):
            args = [word for word in args if word not in ("--yes", "-y")]  # it asks nothing
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in () if ctx.resilient_parsing else given:
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if takes_one and given.count(option) > 1:
                console.fail(
                    f"{option.opts[0]} is given twice. Take one at a time.", console.BAD_USAGE
                )
        return super().parse_args(ctx, args)


def _share(group: TyperGroup, options: list[Any]) -> None:
    for command in group.commands.values():
        command.params += options
        if isinstance(command, TyperGroup):
            _share(command, options)


app = typer.Typer(
    cls=_Root,
    help="See and steer php-resque's queues, whether PHP or Python works them.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, and so passwords
    context_settings={"help_option_names": ["-h", "--help"]},
)
for part in (
    overview,
    history,
    jobs,
    run,
    search,
    queues,
    failed,
    flows,
    workers,
    delayed,
    cron,
    check,
    doctor,
    alerts,
    migration,
    stubs,
    demo,
):
    for registered in part.app.registered_commands:
        registered.cls = _Command
    app.add_typer(part.app)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"pyresque {__version__}")
        raise typer.Exit


def _in_place_of(variable: str, metavar: str) -> Any:
    def override(value: str | None) -> None:
        if value is not None:
            os.environ[variable] = value

    return typer.Option(
        help=f"In place of {variable}.",
        metavar=metavar,
        callback=override,
        expose_value=False,
        rich_help_panel=_SHARED,
    )


@app.callback()
def _options(
    redis_backend: Annotated[str | None, _in_place_of("REDIS_BACKEND", "ADDRESS")] = None,
    prefix: Annotated[str | None, _in_place_of("PREFIX", "NAMESPACE")] = None,
    app_include: Annotated[str | None, _in_place_of("APP_INCLUDE", "PATH")] = None,
    _version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    gc.freeze()  # collecting our own modules at exit would take a fifth of a short command
    app()


if __name__ == "__main__":
    main()
