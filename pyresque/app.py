"""Everything that a command reads at start-up besides its settings."""

from pathlib import Path

from msgspec import Struct

from pyresque import config
from pyresque.jobs import discovery, secrets
from pyresque.jobs.cron import Recurring
from pyresque.jobs.policies import Policies
from pyresque.jobs.registry import registry
from pyresque.settings import Settings


class App(Struct, frozen=True):
    policies: Policies
    recurring: tuple[Recurring, ...]
    retention: config.Retention
    config_path: Path | None


def load(settings: Settings) -> App:
    """Read `pyresque.toml` and import the jobs."""
    file = config.load(settings.pyresque_config)
    secrets.use(file.masker)
    discovery.load(settings.app_include)
    return assemble(file)


def assemble(file: config.Config) -> App:
    """The file's entries win over a `cron=` of the same name."""
    declared = [definition.recurring for definition in registry if definition.recurring]
    recurring = {entry.name: entry for entry in (*declared, *file.recurring)}
    policies = Policies.of_registry(file.retry)
    return App(policies, tuple(recurring.values()), file.retention, file.path)
