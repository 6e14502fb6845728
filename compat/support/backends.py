"""Forms of REDIS_BACKEND. They are only parsed: nothing connects to them."""

from compat.support.php import PhpError

FORMS = [
    "",
    "localhost",
    "cache-1.example",
    "cache:1234",
    "cache:1234/2",
    "192.0.2.1:1234",
    "redis://cache",
    "redis://cache/",
    "redis://cache/3",
    "redis://cache:1234",
    "redis://cache:1234/0",
    "redis://cache:1234/15",
    "redis://cache:1234/db7",
    "redis://cache:1234?x=y&a=b",
    "redis://[2001:db8::1]:1234",
    "redis://user@cache:1234",
    "redis://user@cache:1234/15",
    "redis://user:@cache",
    "redis://user:pass@cache:1234",
    "redis://:pass@cache:1234?x=y&a=b",
    "redis://:p%40s+s@cache",
    "redis://:p@ss@cache",
    "redis://:p:ss@cache",
    "redis://:0@cache",
    "redis://:p%40s+s%2F@cache?password-encoding=u",
    "redis://:p%40ss@cache?password-encoding=U",
    "redis://:cEBzcw==@cache?password-encoding=b",
    "redis://:cEBzcw@cache?password-encoding=b",
    "redis://:p%40ss@cache?password-encoding=x",
    "redis://cache?timeout=3&persistent=id&max_connect_retries=2",
    "redis://cache?timeout=",
    "redis://cache:1234/2#note",
    "tcp://user:pass@cache:1234/12?x=y&a=b",
    "unix:///run/redis.sock",
    "http://cache/",
    "user:@cache:1234?x=y&a=b",
    "cache:1234?x=y&a=b",
    "redis://cache:99999",
    "rediss://cache",
]


def record(php):
    """What `parseDsn` makes of each form, or None where it refuses."""

    def parsed(form):
        try:
            parts = php("Resque_Redis::parseDsn", form)
        except PhpError:
            return None
        return dict(
            zip(("host", "port", "database", "user", "password", "options"), parts, strict=True)
        )

    return {form: parsed(form) for form in FORMS}
