"""What PHP is started with, and what to tell the operator if it will not do."""

import shlex
from pathlib import Path
from urllib.parse import quote

import msgspec
from msgspec import Struct

from pyresque.errors import ConfigurationError
from pyresque.settings import CONNECTION, Settings
from pyresque.wire import dsn

AUTOLOADER = Path("vendor/autoload.php")
READ_ONLY = Path(__file__).with_name("read_only.php")
"""As the last of the includes, it keeps the app's php-resque from writing to Redis."""
_SETTINGS = (*CONNECTION, "queue", "concurrency", "php_command")


class _AppBackend(Struct):
    """Where php-resque points once the app has loaded."""

    server: str | bool | None
    """True if the app makes its own client."""
    database: int
    has_password: bool
    prefix: str


class Launch:
    def __init__(self, includes: list[str]) -> None:
        self.settings = Settings.read(only=_SETTINGS)
        self.folder = Path.cwd()
        self.includes = [Path(name).expanduser().resolve() for name in includes]
        self._name = f"APP_INCLUDE ({','.join(includes)})"
        if not all(map(Path.is_file, self.includes)):
            raise ConfigurationError(f"{self._name}: there is no such file.")
        folders = (self.folder, *self.includes[0].parents)
        self.root = next((one for one in folders if (one / AUTOLOADER).is_file()), None)
        """The folder that has Composer's autoloader."""
        try:
            self.command = shlex.split(self.settings.php_command)
        except ValueError as error:
            raise self.wrong_command(str(error)) from None

    def settings_for_php(self) -> dict[str, object]:
        files = [self.root / AUTOLOADER, *self.includes] if self.root else self.includes
        return {
            "files": list(map(str, files)),
            "queues": self.settings.queue,
            "backend": self._backend_for_php(),
            "database": self.settings.backend.database,
            "prefix": self.settings.prefix,
        }

    def check_backend(self, report: str) -> None:
        """A job's own enqueues and statuses must go where this worker looks."""
        app = msgspec.json.decode(report, type=_AppBackend)
        if advice := self._backend_to_set(app):
            raise ConfigurationError(f"{self._name} sets its own Redis. Set {advice} to match.")
        if not app.prefix:
            raise ConfigurationError(f"{self._name} sets an empty prefix, and pyresque needs one.")
        if app.prefix != self.settings.namespace:
            advice = f"PREFIX={shlex.quote(app.prefix.removesuffix(':'))}"
            raise ConfigurationError(f"{self._name} sets its own prefix. Set {advice} to match.")

    def wrong_command(self, reason: str) -> ConfigurationError:
        return ConfigurationError(
            f"{self._name} needs PHP 7.4 or later, but `{self.settings.php_command}` failed "
            f"({reason}). Install PHP, or name it in PHP_COMMAND."
        )

    def load_failure(self, reason: str) -> ConfigurationError:
        line = " ".join(reason.partition("\nStack trace:")[0].split())
        hint = "" if self.root else f" There is no {AUTOLOADER} here or above that file."
        return ConfigurationError(f"{self._name} failed to load: {line}.{hint}")

    def _backend_for_php(self) -> str:
        """ResqueBundle's worker, too, puts `REDIS_BACKEND_PASSWORD` into the address."""
        text, password = self.settings.redis_backend, self.settings.redis_backend_password
        if not text or not password or "@" in text or self.settings.backend.socket:
            return text
        scheme, _, rest = text.rpartition("://")
        if set(password) & set("/?#"):  # only then, as php-resque cannot decode it before 1.3
            password = quote(password, safe="")
            rest += f"{'&' if '?' in rest else '?'}password-encoding=u"
        return f"{scheme or 'redis'}://:{password}@{rest}"

    def _backend_to_set(self, app: _AppBackend) -> str | None:
        ours = self.settings.backend
        if app.server is True or ours.tls or ours.master:  # there is nothing to compare
            return None if self.settings.redis_backend else "REDIS_BACKEND"
        try:
            theirs = dsn.parse(app.server or "", app.database)
        except ConfigurationError:
            return "it, and REDIS_BACKEND, in php-resque's form"
        password = " and REDIS_BACKEND_PASSWORD" if theirs.password or app.has_password else ""
        if _place(theirs) == _place(ours) and (ours.password or not password):
            return None
        if theirs.socket:
            place = f"unix://{theirs.socket} REDIS_BACKEND_DB={theirs.database}"
        else:
            place = "{}:{}/{}".format(*theirs.addresses[0], theirs.database)
        return f"REDIS_BACKEND={place}{password}"


def _place(backend: dsn.Backend) -> str:
    return str(backend).lower().replace("127.0.0.1:", "localhost:")
