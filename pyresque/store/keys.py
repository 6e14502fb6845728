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
    """docs/contributing/keys.md describes php-resque's keys and our own."""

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
    none = Key(OWN + "nothing")
    """It never exists. It stands in for the pid key and the status key of a job without an id."""

    paused_queues = Key(OWN + "paused")
    cleared_queue = KeyFamily(OWN + "bin:{}")

    # Sessions, and the jobs that they hold.
    leases = Key(OWN + "leases")
    owners = Key(OWN + "owners")
    session = KeyFamily(OWN + "life:{}")
    held = KeyFamily(OWN + "held:{}")
    held_locks = KeyFamily(OWN + "locks:{}")
    commands = KeyFamily(OWN + "orders:{}")
    expired = KeyFamily(OWN + "gone:{}")

    # Scheduled, unique and cancelled jobs.
    scheduled = Key(OWN + "waiting")
    statuses_outside_queue = Key(OWN + "aside")
    unique = KeyFamily(OWN + "unique:{}")
    position = KeyFamily(OWN + "position:{}")
    place = KeyFamily(OWN + "place:{}")
    newest_started = KeyFamily(OWN + "newest:{}")
    any_cancel = Key(OWN + "cancelling")
    open_cancels = Key(OWN + "cancels")
    cancelling = KeyFamily(OWN + "cancelling:{}")
    cancelled = KeyFamily(OWN + "cancelled:{}")

    # Ids that a producer has chosen.
    latest_job = KeyFamily(OWN + "latest:{}")

    # Debounced jobs.
    debounce = KeyFamily(OWN + "debounce:{}")
    followers = KeyFamily(OWN + "followers:{}")
    followed = KeyFamily(OWN + "followed:{}")
    following = KeyFamily(OWN + "following:{}")

    # Flows.
    flows = Key(OWN + "flows")
    flow = KeyFamily(OWN + "flow:{}")
    flows_of = KeyFamily(OWN + "flows:of:{}")
    stages = Key(OWN + "flows:staged")
    launching = Key(OWN + "flows:launching")
    flows_awaiting_status = Key(OWN + "flows:late")
    failed_flows = Key(OWN + "flows:failed")
    flows_searched = Key(OWN + "flows:searched")
    queues_with_watched_members = Key(OWN + "flows:watched")
    watched_members = KeyFamily(OWN + "flows:watched:{}")

    # Those who wait for a job's end.
    reply = KeyFamily("pyresque:reply:{}")
    """PHP code names it, so it has no format number."""
    any_awaited = Key(OWN + "awaited")
    awaited = KeyFamily(OWN + "awaited:{}")
    wakeup = KeyFamily(OWN + "wakeup:{}")

    # What PHP asks of pyresque. PHP code names the first three, so they have no format number.
    requests = Key("pyresque:requests")
    doorbell = Key("pyresque:doorbell")
    answer = KeyFamily("pyresque:answer:{}")
    requested_cancels = Key(OWN + "cancels:requested")

    # Statuses that PHP has not written yet.
    awaiting_status = KeyFamily(OWN + "fresh:{}")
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
    limit = KeyFamily(OWN + "gate:{}")
    holders = KeyFamily(OWN + "users:{}")
    wait_list = KeyFamily(OWN + "line:{}")
    reservations = KeyFamily(OWN + "passes:{}")
    blocked_counts = Key(OWN + "blocked")
    holds = Key(OWN + "holds")
    held_classes = Key(OWN + "holds:classes")

    # Fair turns.
    any_turns = Key(OWN + "any_turns")
    turn_counts = Key(OWN + "turns")
    turns = KeyFamily(OWN + "turns:{}")
    ahead = KeyFamily(OWN + "ahead:{}")
    sorting = KeyFamily(OWN + "sorting:{}")

    # Schedulers and history.
    schedulers = Key(OWN + "schedulers")
    scheduler = KeyFamily(OWN + "scheduler:{}")
    cron = KeyFamily(OWN + "cron:{}")
    last_recurring = Key(OWN + "recurring")
    history = Key(OWN + "history")
    classes = Key(OWN + "classes")
    timings = KeyFamily(OWN + "timings:{}")
    attempt_log = Key(OWN + "attempts")
    attempts = KeyFamily(OWN + "attempts:{}")
    trend = KeyFamily(OWN + "trend:{}")

    # Alerts.
    alert_seat = KeyFamily(OWN + "alerts:seat:{}")
    alert_ledger = KeyFamily(OWN + "alerts:ledger:{}")

    # The dashboard's logins, and masking.
    logged_out = KeyFamily(OWN + "logout:{}")
    parameters = Key(OWN + "parameters")

    # Jobs that were moved to another queue.
    routes = Key(OWN + "routes")
    origins = Key(OWN + "origins")
    routers = Key(OWN + "routers")
    handovers = Key(OWN + "handovers")

    # Only earlier releases write these. `upgrade.py` brings them forward.
    quick_claim = KeyFamily(OWN + "quick:{}")
    quick_sessions = Key(OWN + "quick")
    old_pending_statuses = KeyFamily(OWN + "late:{}")
