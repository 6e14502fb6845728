"""What holds for every payload, delayed item and REDIS_BACKEND, however odd."""

import base64
import contextlib
import json
from urllib.parse import quote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pyresque.errors import ConfigurationError, DirtyExit, InvalidPayload
from pyresque.jobs.policies import Policies, RetryTable
from pyresque.lifecycle import Claim, Verdict
from pyresque.wire import dsn, outgoing, phpjson
from pyresque.wire.delayed import promoted
from pyresque.wire.payload import Payload, RetryState, amend, parse
from pyresque.wire.records import exception_name

names = st.text(min_size=1, max_size=8)
scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(10**30), 10**30)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=8)
)
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner), max_leaves=6
)
own_args = st.dictionaries(names.filter(lambda name: "." not in name), values, min_size=1)
bundle_args = st.fixed_dictionaries(
    {"resque.retry_strategy": st.lists(scalars, max_size=3) | values},
    optional={"resque.retry_attempt": values, "resque.jobclass": values},
)
ledgers = st.fixed_dictionaries({}, optional=dict.fromkeys(RetryState.__struct_fields__, values))
records = st.fixed_dictionaries(
    {"class": names | names | values},
    optional={
        "args": values | bundle_args | st.lists(bundle_args | own_args | scalars, max_size=3),
        "pyresque": ledgers | values,
        "queue": names | values,
        **dict.fromkeys(("id", "prefix", "queue_time"), values),
    },
)


@st.composite
def encoded(draw, strategy):
    """As any producer might space and escape it."""
    style = {"indent": draw(st.sampled_from([None, 1])), "ensure_ascii": draw(st.booleans())}
    return json.dumps(draw(strategy), **style).encode()


@st.composite
def damaged(draw):
    raw = draw(encoded(records))
    at = draw(st.integers(0, len(raw)))
    return raw[:at] + draw(st.binary(max_size=2)) + raw[at + draw(st.integers(0, 2)) :]


anything = encoded(records) | damaged() | encoded(values) | st.binary()


def with_attempt(attempt):
    args = {"resque.retry_strategy": [1], "resque.retry_attempt": attempt}
    return json.dumps({"class": "A", "args": [args]}).encode()


@given(anything, st.sampled_from([None, (0, 0)]))
@example(with_attempt("9" * 5000), None)
@example(b'{"class":"A","args":[%b]}' % (b"9" * 5000), (0, 0))
@example(b"[" * 100_000, None)
@example(with_attempt(0), (0, 0))
def test_any_interrupted_payload_becomes_a_retry_or_a_failure_that_php_can_read(raw, default):
    """An exception here would end each process that tried to recover the job."""
    try:
        payload, error = parse(raw), DirtyExit()
    except InvalidPayload as invalid:
        payload, error = Payload("(invalid)", {}, None, {}), invalid
    policies = Policies(table=RetryTable(default))
    outcome = policies.retry_or_fail(Claim(1, b"q", raw), payload, error, "host:1:q")

    if outcome.verdict is Verdict.RETRY:
        again = parse(outcome.data)
        assert (again.retries, again.id) == (payload.retries + 1, payload.id)
        assert (again.class_name, again.args) == (payload.class_name, payload.args)
    else:
        assert phpjson.decode(outcome.data)["exception"] == exception_name(type(error))


@given(st.data(), names, own_args, st.dictionaries(st.sampled_from(["id", "extra"]), values))
def test_a_payload_keeps_its_arguments_and_unknown_fields_through_a_retry(data, name, args, rest):
    fields = {"class": name, "args": [args], **rest}
    raw = data.draw(encoded(st.just(fields)))
    assert (parse(raw).class_name, parse(raw).args) == (name, args)
    assert json.loads(amend(raw, RetryState(retries=1))) == fields | {"pyresque": {"retries": 1}}


@given(anything)
@example(b'{"class":"A","queue":7,"args":[{"n":1},true]}')
def test_any_delayed_item_is_refused_or_becomes_a_payload_of_its_class_and_queue(item):
    try:
        job = promoted(item)
    except InvalidPayload:
        return
    fields, made = json.loads(item), json.loads(outgoing.payload(job))
    assert (made["class"], made["id"], job.queue) == (fields["class"], job.id, str(fields["queue"]))


@given(names, names, own_args)
def test_a_delayed_job_keeps_the_bytes_of_its_arguments(queue, name, args):
    encoded_args = outgoing.encode_args(args)
    job = promoted(outgoing.delayed_item(queue, name, encoded_args))
    assert (job.queue, job.class_name, job.encoded_args) == (queue, name, encoded_args)


PIECES = ["redis://", "rediss+sentinel://", "redis+cluster://", "unix://", "host", "6379", "[::1]"]
PIECES += [*":@/?&,=%[", "timeout=", "password-encoding=b", "password-encoding=u"]
scraps = st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=8).map("".join)
hosts = st.from_regex(r"[a-z][a-z0-9.-]{0,10}", fullmatch=True)
addresses = st.tuples(hosts, st.integers(1, 65535))


@given(scraps, scraps)
def test_any_dsn_is_read_or_refused_and_its_password_is_never_shown(before, after):
    try:
        backend = dsn.parse(f"redis://{before}:hunter2@{after}")
    except ConfigurationError as error:
        shown = str(error)
    else:
        shown = f"{backend} {backend!r}"
    assert "hunter2" not in shown


@given(scraps)
@example("redis://host:6379")
def test_any_dsn_that_is_accepted_names_a_place(text):
    with contextlib.suppress(ConfigurationError):
        backend = dsn.parse(text)
        assert backend.addresses
        assert all(host and 0 < port < 65536 for host, port in backend.addresses)


@pytest.mark.parametrize(
    ("option", "spell"),
    [
        ("", str),
        ("?password-encoding=u", lambda text: quote(text, safe="")),
        ("?password-encoding=b", lambda text: base64.b64encode(text.encode()).decode()),
    ],
)
@given(address=addresses, database=st.integers(0, 999), password=scraps.filter(bool))
def test_a_dsn_gives_back_what_it_was_made_of(option, spell, address, database, password):
    text = f"redis://me:{spell(password)}@{address[0]}:{address[1]}/{database}{option}"
    made_of = dsn.Backend((address,), database=database, user="me", password=password.encode())
    assert dsn.parse(text, database=1000, password="unused") == made_of


@given(st.lists(addresses, min_size=1, max_size=4), hosts, st.integers(0, 15))
def test_sentinels_and_cluster_nodes_keep_their_order(places, master, database):
    listed = ",".join(f"{host}:{port}" for host, port in places)
    assert dsn.parse(f"redis+cluster://{listed}") == dsn.Backend(tuple(places))
    assert dsn.parse(f"redis+sentinel://{listed}/{master}/{database}") == dsn.Backend(
        tuple(places), database=database, master=master
    )
