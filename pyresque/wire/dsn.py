"""`REDIS_BACKEND`, which is php-resque's own dialect and not a standard Redis URL."""

import base64
import binascii
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote_to_bytes

from pyresque.errors import ConfigurationError
from pyresque.wire.records import to_bytes

Address = tuple[str, int]

_FORM = re.compile(
    r"(?:(?P<scheme>[a-zA-Z+]+)://)?"
    r"(?:(?P<user>[^:]*?)(?::(?P<password>.*))?@)?"
    r"(?P<hosts>[^/?@]*)(?P<path>/[^?@]*)?(?:\?(?P<query>[^@]*))?",
    re.DOTALL,
)
_ADDRESS = re.compile(
    r"(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<name>[\w.-]+))(?::(?P<port>[0-9]{1,5})?)?"
)
_SCHEMES = (
    *("redis", "tcp", "rediss", "tls", "unix"),
    *("redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster"),
)


@dataclass(frozen=True)
class Tls:
    ca: str | None = None
    cert: str | None = None
    key: str | None = None


@dataclass(frozen=True)
class Backend:
    addresses: tuple[Address, ...] = (("localhost", 6379),)
    """The server, the Sentinels that know it, or some nodes of its cluster."""
    socket: str | None = None
    database: int = 0
    user: str | None = field(default=None, repr=False)
    password: bytes | None = field(default=None, repr=False)
    connect_timeout: float | None = None
    tls: Tls | None = None
    master: str | None = None
    sentinel_password: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        place = self.socket or ",".join(f"{host}:{port}" for host, port in self.addresses)
        place += f"/{self.master}" if self.master else ""
        return f"{place} (database {self.database})"


def parse(dsn: str, database: int = 0, password: str = "") -> Backend:
    """`database` and `password` apply where `dsn` has none. No error quotes any of `dsn`."""
    dsn = dsn.strip()
    fallback = to_bytes(password) or None
    if dsn.lower().startswith("unix://") or dsn.startswith("/"):
        socket = re.sub(r"(?i)^unix://", "", dsn)
        if not socket.startswith("/"):
            raise _wrong("unix:// needs an absolute path, as in unix:///run/redis.sock")
        return Backend(socket=socket, database=database, password=fallback)

    form = _FORM.fullmatch(dsn or "localhost")
    if form is None:
        raise _wrong("expected host, host:port or redis://user:password@host:port/database")
    scheme = (form["scheme"] or "redis").lower()
    if scheme not in _SCHEMES:
        raise _wrong(f"the scheme must be one of {', '.join(_SCHEMES)}")
    options = {key.lower(): value for key, value in parse_qsl(form["query"] or "")}

    path, master = form["path"], None
    if sentinel := scheme.endswith("+sentinel"):
        master, slash, rest = (path or "/")[1:].partition("/")
        if not master:
            raise _wrong("name the master, as in redis+sentinel://host:26379/mymaster")
        path = slash + rest or None
    if path is not None:
        database = int(re.sub(r"[^0-9]", "", path)[:10] or 0)  # as PHP does: "/db2" is 2

    hosts = form["hosts"].split(",") if "+" in scheme else [form["hosts"]]
    secure = scheme.startswith(("rediss", "tls"))
    return Backend(
        addresses=tuple(_address(host.strip(), 26379 if sentinel else 6379) for host in hosts),
        database=database,
        user=form["user"] or None,
        password=_password(form["password"], options.get("password-encoding")) or fallback,
        connect_timeout=_timeout(options.get("timeout", "0")),
        tls=Tls(options.get("ca"), options.get("cert"), options.get("key")) if secure else None,
        master=master,
        sentinel_password=options.get("sentinel-password"),
    )


def _address(text: str, default_port: int) -> Address:
    found = _ADDRESS.fullmatch(text)
    if found is None or not 0 < (port := int(found["port"] or default_port)) < 65536:
        raise _wrong("expected a host name or address, and a port from 1 to 65535")
    return found["ipv6"] or found["name"], port


def _password(text: str | None, encoding: str | None) -> bytes:
    literal = to_bytes(text or "")
    match encoding:  # PHP takes any other value, "U" too, to mean a literal password
        case "u":
            return unquote_to_bytes(literal.replace(b"+", b" "))
        case "b":
            try:
                return base64.b64decode(literal + b"==")  # PHP does without the padding
            except binascii.Error:
                raise _wrong("with password-encoding=b, the password must be base64") from None
        case _:
            return literal


def _timeout(text: str) -> float | None:
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]*)?", text):
        raise _wrong("timeout must be a number of seconds")
    return float(text) or None


def _wrong(problem: str) -> ConfigurationError:
    return ConfigurationError(f"REDIS_BACKEND is not valid: {problem}.")
