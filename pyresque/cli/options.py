"""The options and arguments that many commands take, and a group's default command."""

from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from pyresque import timing
from pyresque.cli.console import BAD_USAGE, fail

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Reveal = Annotated[bool, typer.Option("--reveal", help="Show passwords, tokens and keys.")]
Limit = Annotated[int, typer.Option("--limit", "-n", min=1, help="Rows to show.")]
Offset = Annotated[int, typer.Option(min=0, help="Rows to skip.")]


def checked_id(typed: str) -> str:
    return typed.strip() or fail("The id is empty.", BAD_USAGE)


Id = Annotated[str, typer.Argument(metavar="ID", callback=checked_id)]


def _seconds(typed: str) -> float:
    """A duration as typed on the command line."""
    try:
        return timing.seconds(typed)
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def duration_option(about: str) -> Any:
    return typer.Option(parser=_seconds, metavar="DURATION", help=about)


class _ListingGroup(TyperGroup):
    """Puts `list` in front unless a command or --help follows the shared options."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        shared, at = {name for option in self.params for name in option.opts}, 0
        while at < len(args) and args[at].partition("=")[0] in shared:
            at += 1 if "=" in args[at] else 2
        word = args[at] if at < len(args) else "-"
        is_bare = word.startswith("-") and word not in ctx.help_option_names
        is_completing = ctx.resilient_parsing
        return super().parse_args(ctx, ["list", *args] if is_bare and not is_completing else args)


def default_command(app: typer.Typer) -> Callable[[Callable[..., None]], None]:
    """Makes a function the group's `list`, which the group's name alone also runs."""

    def register(function: Callable[..., None]) -> None:
        app.command("list")(function)
        app.info.cls = _ListingGroup

    return register
