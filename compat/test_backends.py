"""REDIS_BACKEND means to pyresque what it meant to `Resque_Redis::parseDsn`."""

import contextlib

import pytest

from compat.support import backends, snapshots
from compat.support.php import PhpSide
from pyresque import Resque
from pyresque.errors import ConfigurationError
from pyresque.wire import dsn

RECORDED = snapshots.recorded("backends")
ONLY_OURS = ("rediss://cache", "cache:1234?x=y&a=b", "user:@cache:1234?x=y&a=b")
REDIS_BACKEND_DB = 9


@pytest.mark.parametrize("form", [form for form in backends.FORMS if RECORDED[form]])
def test_a_form_that_php_takes_names_the_same_server(form):
    theirs, ours = RECORDED[form], dsn.parse(form, REDIS_BACKEND_DB)
    if ours.socket:
        assert f"unix://{ours.socket}" == theirs["host"]
    else:
        assert ours.addresses == ((theirs["host"].strip("[]"), theirs["port"]),)
    named = theirs["database"]
    assert ours.database == (REDIS_BACKEND_DB if named is False else named)
    assert ours.user == (theirs["user"] or None)
    assert (ours.password or b"").decode() == (theirs["password"] or "")
    assert (ours.connect_timeout or 0) == int(dict(theirs["options"] or {}).get("timeout") or 0)


@pytest.mark.parametrize("form", [form for form in backends.FORMS if not RECORDED[form]])
def test_a_form_that_php_refuses_is_refused_unless_its_meaning_is_plain(form):
    if form in ONLY_OURS:
        assert dsn.parse(form).addresses[0][0] == "cache"
    else:
        with pytest.raises(ConfigurationError):
            dsn.parse(form)


@pytest.mark.needs("DSN parser")
def test_one_value_takes_both_sides_to_the_same_database(site, installation, start_redis):
    backend = f"redis://filler:p%40ss@{start_redis('--requirepass', 'p%40ss').address}/db3"
    with (
        contextlib.closing(PhpSide(site, installation, REDIS_BACKEND=backend)) as php,
        contextlib.closing(Resque(backend)) as resque,
    ):
        token = php.enqueue(r"Compat\Mirror", {"a": 1})
        site.drain(REDIS_BACKEND=backend)
        assert (php("status", "get", token), resque.wait(token, 0)) == (4, {"a": 1})
