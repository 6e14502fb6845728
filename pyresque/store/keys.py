"""Every Redis key. Python says `store.keys.queue(name)`, and Lua says `keys.queue(name)`.

The stored names are those of format 1, so some differ from the words that the code uses.
"""

from collections.abc import Callable

from pyresque.wire.records import to_bytes

OWN = "pyresque:1:"
"""The prefix of pyresque's own keys. The number is their format."""


class Key:
    def __init__(self, template: str) -> None:
        self.template = template

    def __get__(self, keys: "Keys", _: type) -> bytes:
        return keys.namespace + self.template.encode()


class KeyFamily:
    """One key for each name, which takes the place of `{}`."""

    def __init__(self, template: str) -> None:
        self.template = template
        self._start, self._end = template.encode().split(b"{}")

    def __get__(self, keys: "Keys", _: type) -> Callable[[str | bytes], bytes]:
        start = keys.namespace + self._start
        return lambda name: start + (to_bytes(name) if isinstance(name, str) else name) + self._end


class Keys:
    """docs/contributing/keys.md has the formats of the keys that PHP reads or writes."""

    def __init__(self, namespace: bytes) -> None:
        self.namespace = namespace

    # php-resque's and php-resque-scheduler's.
    queues = Key("queues")
    queue = KeyFamily("queue:{}")
    status = KeyFamily("job:{}:status")
    pid = KeyFamily("job:{}:pid")
    workers = Key("workers")
    working = KeyFamily("worker:{}")
    worker_started = KeyFamily("worker:{}:started")
    processed_count = Key("stat:processed")
    failed_count = Key("stat:failed")
    worker_processed_count = KeyFamily("stat:processed:{}")
    worker_failed_count = KeyFamily("stat:failed:{}")
    failed = Key("failed")
    delayed = KeyFamily("delayed:{}")
    delayed_seconds = Key("delayed_queue_schedule")
    delayed_index = KeyFamily("timestamps:{}")
    """Only Ruby's and Node's schedulers write it."""

    every_own_key = Key(OWN + "*")
    """A pattern for SCAN."""
    probe = KeyFamily(OWN + "probe:{}")
    """A string, to test that the server keeps the namespace together. It lasts a minute at most."""
    none = Key(OWN + "nothing")
    """It never exists. It stands in for the pid key and the status key of a job without an id."""

    paused_queues = Key(OWN + "paused")
    """A hash of when each was paused."""
    cleared_queue = KeyFamily(OWN + "bin:{}")
    """A list, while it is deleted bit by bit. It lasts an hour at most."""

    # Sessions, and the jobs that they hold. All but `expired` go with their session.
    leases = Key(OWN + "leases")
    """A sorted set of the sessions, by when each lease ends."""
    owners = Key(OWN + "owners")
    """A hash of the session that owns each worker id."""
    session = KeyFamily(OWN + "life:{}")
    """A hash: worker id, state, start-up error, lease, classes, retry policies, job starts."""
    held = KeyFamily(OWN + "held:{}")
    """A hash of the claimed jobs, and the number of the last fetch."""
    held_locks = KeyFamily(OWN + "locks:{}")
    """A hash of the claimed jobs that hold a lock."""
    commands = KeyFamily(OWN + "orders:{}")
    """A list of stop, pause, resume and cancel commands."""
    expired = KeyFamily(OWN + "gone:{}")
    """A hash of where its jobs went. It lasts a day, or a minute if it is known to be dead."""

    # Scheduled, unique and cancelled jobs.
    scheduled = Key(OWN + "waiting")
    """A sorted set of the retries and the delayed jobs that keep their id."""
    statuses_outside_queue = Key(OWN + "aside")
    """A set of the status keys of tracked jobs that are scheduled or blocked."""
    unique = KeyFamily(OWN + "unique:{}")
    """By digest, the id of a unique job. It lasts until a day after that is due."""
    position = KeyFamily(OWN + "position:{}")
    place = KeyFamily(OWN + "place:{}")
    """`position` (a string) and this hash say where to look for a unique or recurring job."""
    newest_started = KeyFamily(OWN + "newest:{}")
    """When the newest job that has started under a key was enqueued. It lasts 7 days."""
    any_cancel = Key(OWN + "cancelling")
    open_cancels = Key(OWN + "cancels")
    cancelling = KeyFamily(OWN + "cancelling:{}")
    """With the string and the set above, that a cancel is under way. Each lasts a minute."""
    cancelled = KeyFamily(OWN + "cancelled:{}")
    """A hash of when, and the payload. It lasts a day, or 7 for a flow's job. Under `flow-ID-`
    it keeps a cancelled flow's failed jobs from being retried, for 400 days."""

    # Ids that a producer has chosen.
    latest_job = KeyFamily(OWN + "latest:{}")
    """A hash of when the latest was enqueued, and its final status. It lasts a day after that
    has ended, and at most 7 after it last moved."""

    # Debounced jobs.
    debounce = KeyFamily(OWN + "debounce:{}")
    """A hash with the newest job of a window. It lasts until a minute after that."""
    followers = KeyFamily(OWN + "followers:{}")
    followed = KeyFamily(OWN + "followed:{}")
    following = KeyFamily(OWN + "following:{}")
    """With the hash and the string above, a window's older jobs, or a unique job's deferred
    twins. They go with the newest job, or after 30 days."""

    # Flows.
    flows = Key(OWN + "flows")
    flow = KeyFamily(OWN + "flow:{}")
    """A hash: its counts, the jobs that it has yet to start or that PHP has in hand, and the
    arguments of past steps. It lasts 7 days after a failure, and an hour if it never starts."""
    flows_of = KeyFamily(OWN + "flows:of:{}")
    """The flows under an id that a producer chose."""
    stages = Key(OWN + "flows:staged")
    launching = Key(OWN + "flows:launching")
    flows_awaiting_status = Key(OWN + "flows:late")
    failed_flows = Key(OWN + "flows:failed")
    flows_searched = Key(OWN + "flows:searched")
    queues_with_watched_members = Key(OWN + "flows:watched")
    watched_members = KeyFamily(OWN + "flows:watched:{}")
    """The jobs that PHP may run."""

    # Those who wait for a job's end.
    reply = KeyFamily("pyresque:reply:{}")
    """PHP code names it, so it has no format number."""
    any_awaited = Key(OWN + "awaited")
    awaited = KeyFamily(OWN + "awaited:{}")
    wakeup = KeyFamily(OWN + "wakeup:{}")
    """A list. With the two strings above, it serves `wait()`. Each lasts 10 s."""

    # What PHP asks of pyresque. PHP code names the first three, so they have no format number.
    requests = Key("pyresque:requests")
    doorbell = Key("pyresque:doorbell")
    answer = KeyFamily("pyresque:answer:{}")
    requested_cancels = Key(OWN + "cancels:requested")
    """A sorted set of those that have begun, by when another process may take over."""

    # Statuses that PHP has not written yet. `late:*` lasts a minute, or an hour with no process up.
    awaiting_status = KeyFamily(OWN + "fresh:{}")
    """A hash of a session's claimed jobs, until the heartbeat after each has ended."""
    new_pending_statuses = Key(OWN + "late:inbox")
    pending_statuses = Key(OWN + "late:watched")
    older_pending_statuses = Key(OWN + "late:older")
    pending_checked_at = Key(OWN + "late:checked")
    pending_result = KeyFamily(OWN + "late:result:{}")
    pending_job = KeyFamily(OWN + "late:job:{}")
    pending_results = Key(OWN + "late:results")
    pending_result_bytes = Key(OWN + "late:bytes")

    # Locks and rate limits.
    limits = Key(OWN + "gates")
    """A sorted set of the limits in use. `lua/lib/limits.lua` describes the next four."""
    limit = KeyFamily(OWN + "gate:{}")
    holders = KeyFamily(OWN + "users:{}")
    wait_list = KeyFamily(OWN + "line:{}")
    reservations = KeyFamily(OWN + "passes:{}")
    blocked_counts = Key(OWN + "blocked")
    """A hash, by queue."""
    holds = Key(OWN + "holds")
    held_classes = Key(OWN + "holds:classes")
    """The classes that have asked for a hold. An unused hold lasts an hour past its time."""

    # Fair turns, which `lua/lib/turns.lua` describes. They go with the backlog.
    any_turns = Key(OWN + "any_turns")
    turn_counts = Key(OWN + "turns")
    turns = KeyFamily(OWN + "turns:{}")
    ahead = KeyFamily(OWN + "ahead:{}")
    sorting = KeyFamily(OWN + "sorting:{}")
    """A runner is sorting the next jobs of this queue. It lasts 250 ms at most."""

    # Schedulers and history.
    schedulers = Key(OWN + "schedulers")
    scheduler = KeyFamily(OWN + "scheduler:{}")
    """Its recurring jobs, as a string. It lasts through 15 s of silence."""
    cron = KeyFamily(OWN + "cron:{}")
    """A hash of its last tick, and when it was restored. It lasts 400 days unused."""
    last_recurring = Key(OWN + "recurring")
    """A hash of the entries of the last schedulers to run. It lasts 400 days."""
    history = Key(OWN + "history")
    """A list of the last runs. Like the next two, it lasts 30 days unused."""
    classes = Key(OWN + "classes")
    timings = KeyFamily(OWN + "timings:{}")
    attempt_log = Key(OWN + "attempts")
    attempts = KeyFamily(OWN + "attempts:{}")
    """A list of a job's attempts, for 7 days. `attempt_log` has the order of all jobs' attempts."""
    trend = KeyFamily(OWN + "trend:{}")
    """A hash of the counts and times of one step, by `BY:STEP:START`, for as long as its period."""

    # Alerts.
    alert_seat = KeyFamily(OWN + "alerts:seat:{}")
    """A process that may send to a URL. It lasts through 5 s of silence, or 15 while it sends."""
    alert_ledger = KeyFamily(OWN + "alerts:ledger:{}")
    """The open problems, and what that URL has been told. It lasts 7 days unused."""

    # The dashboard's logins, and masking.
    logged_out = KeyFamily(OWN + "logout:{}")
    """A string, until the login would have ended."""
    parameters = Key(OWN + "parameters")
    """A hash of those of each handler that takes a secret. It lasts 400 days unused."""

    # Jobs that were moved to another queue.
    routes = Key(OWN + "routes")
    """A set of which queue's jobs were forwarded to which."""
    origins = Key(OWN + "origins")
    """A hash of the queue that each moved class came from, with about 10,000 fields at most."""
    routers = Key(OWN + "routers")
    """A sorted set of the `pyresque route` processes, for 15 s after the last."""
    handovers = Key(OWN + "handovers")
    """A hash of the PHP workers that run the hand-over script."""

    # Only earlier releases write these. `upgrade.py` brings them forward.
    quick_claim = KeyFamily(OWN + "quick:{}")
    quick_sessions = Key(OWN + "quick")
    old_pending_statuses = KeyFamily(OWN + "late:{}")
