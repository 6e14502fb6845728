"""Everything that a command reads at start-up besides its settings."""

import contextlib
from pathlib import Path

from msgspec import Struct

from pyresque import config
from pyresque.jobs import discovery, secrets
from pyresque.jobs.cron import Recurring
from pyresque.jobs.policies import Policies
from pyresque.jobs.registry import registry
from pyresque.php.app import PhpApp
from pyresque.settings import Settings


class App(Struct, frozen=True):
    policies: Policies
    recurring: tuple[Recurring, ...]
    retention: config.Retention
    config_path: Path | None
    php: PhpApp | None

    def with_php_loaded(self) -> contextlib.AbstractContextManager[None]:
        """Inside this, the registry finds PHP's classes too."""
        return self.php.running() if self.php else contextlib.nullcontext()


def load(settings: Settings) -> App:
    """Read `pyresque.toml` and import the jobs."""
    file = config.load(settings.pyresque_config)
    secrets.use(file.masker)
    discovery.load(settings.app_include)
    php = registry.source = PhpApp.named_in(settings.app_include, file)
    return assemble(file, php)


def assemble(file: config.Config, php: PhpApp | None = None) -> App:
    """The file's entries win over a `cron=` of the same name."""
    declared = [definition.recurring for definition in registry if definition.recurring]
    declared += php.recurring if php else []
    recurring = {entry.name: entry for entry in (*declared, *file.recurring)}
    policies = Policies.of_registry(file.retry)
    return App(policies, tuple(recurring.values()), file.retention, file.path, php)
