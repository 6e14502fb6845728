import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from pyresque import Backoff, Job, config
from pyresque.errors import ConfigurationError
from pyresque.handlers import ClassDefinition
from pyresque.jobs.cron import Recurring
from pyresque.jobs.definition import Definition
from pyresque.settings import Settings
from pyresque.wire.retry import next_delay, schedule


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("INTERVAL", "", 5),
        ("INTERVAL", "0", 5),
        ("INTERVAL", " 0.5\r\n", 0.5),
        ("COUNT", "0", (1, 1)),
        ("TIMEOUT", "2 M", 120),
        ("MAX_MEMORY", "512", 512 << 20),
        ("MAX_MEMORY", "1.5 GiB", 3 << 29),
        ("MAX_MEMORY", "200000000", 200_000_000),
        ("MAX_PAYLOAD", "1000", 1000),
        ("VERBOSE", "False", False),
        ("VERBOSE", "2", True),
        ("BURST", " Yes ", True),
    ],
)
def test_settings_are_read_as_people_type_them(name, typed, value):
    assert getattr(Settings.read({name: typed}), name.lower()) == value


def test_the_database_counts_only_beside_a_backend_and_a_path_beats_it():
    def database(**variables):
        return Settings.read({"REDIS_BACKEND_DB": "3", **variables}).backend.database

    assert database() == 0
    assert [database(REDIS_BACKEND=f"h:1{path}") for path in ("", "/", "/2")] == [3, 0, 2]


def load(tmp_path, text):
    (tmp_path / "c.toml").write_bytes(text.encode())
    return config.load(str(tmp_path / "c.toml"))


def test_a_file_from_windows_with_odd_case_reads_like_a_clean_one(tmp_path):
    lines = [
        "\ufeff[Retry]",
        "Default = 3",
        "[Retry.Classes]",
        r"'\App\Mail ' = [1, 2]",
        "[cron.A]",
    ]
    lines += ["Class = 'X'", "cron = ' @Daily '", "timezone = 'europe/berlin'", "enabled = 'false'"]
    loaded = load(tmp_path, "\r\n".join(lines))
    assert (loaded.retry.default, loaded.retry.classes) == (Backoff(3), {r"app\mail": (1, 2)})
    [entry] = loaded.recurring
    assert (entry.name, entry.schedule, entry.enabled) == ("A", "0 0 * * * Europe/Berlin", False)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[cron.a]\nclass='X'\ncron='61 * * * *'", "[cron.a]: cron '61 * * * *' is not valid"),
        ("[cron.a]\nclass='X'\ncron='0 0 30 2 *'", "[cron.a]: cron '0 0 30 2 *' is not valid"),
        ("[cron.a]\nclass='X'\ncron='@daily'\nqeue='q'", "[cron.a]: Object contains unknown field"),
        ("[cron.a]\nclass='X'\ncron='@daily'\ntimezone='Mars'", "[cron.a]: timezone 'Mars'"),
        ("[cron.a]\nclass='X'\ncron='@daily'\nargs={x=nan}", "[cron.a]: PHP could not read"),
        ("[cron.a]\ncron='@daily'", "[cron.a]: Object missing required field `class`"),
        ("[cron.a]\nclass='X'", "[cron.a]: a recurring job needs either cron or every"),
        ("[cron.a]\nclass='X'\nevery='1M'", "could mean months"),
        ("[cron.a]\nclass='X'\nevery='often'", "[cron.a]: every: expected a duration"),
        ("[cron.a]\nclass='X'\nevery='1d'\ntimezone='CET'", "timezone applies only to cron"),
        ("[cron.a]\nclass='X'\nevery=60\nEvery=90", "[cron.a]: 'every' and 'Every' are the same"),
        ("[retry.classes]\nMail=1\nmail=2", "'Mail' and 'mail' are the same key"),
        ("[retry]\ndefault=[-1]", "[retry] default: retry must be"),
        ("[retries]", "unknown field `retries`. It takes retry, cron,"),
        ("[retry", "c.toml: "),
    ],
)
def test_a_fault_in_the_file_names_its_entry(tmp_path, text, words):
    with pytest.raises(ConfigurationError, match=re.escape(words)):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"retry": "3"}, "retry must be"),
        ({"retries": 3}, "'retries' is not an option"),
        ({"limit": 2}, "limit= needs lock="),
        ({"lock": "a:{acount}"}, "names no parameter: 'acount'"),
        ({"lock": "a:{"}, "no format string"),
        ({"lock": True}, "lock must be a string"),
        ({"rate": 100}, "rate must be a string"),
        ({"queue": ""}, "queue must be a string that is not empty"),
        ({"rate": "fast"}, "rate must look like"),
        ({"cron": "often"}, "cron 'often' is not valid"),
        ({"cron": "@daily", "every": "1d"}, "either cron or every"),
        ({"every": "1500ms"}, "every must be whole seconds"),
        ({"every": 0}, "every must be whole seconds"),
        ({"every": True}, "every must be a duration"),
        ({"unique": "a:{account}"}, "unique must be True or False, with any key in unique_key"),
        ({"unique_key": "{account}"}, "unique_key= needs unique="),
        ({"unique": True, "unique_key": "account"}, 'lacks braces. Write "{account}"'),
        ({"debounce": 5, "debounce_key": "a,account"}, 'lacks braces. Write "{account}"'),
        ({"debounce": 5, "debounce_key": "{account}:$b"}, 'has a PHP variable. Write "{b}"'),
        ({"lock": "a:$b"}, 'has a PHP variable. Write "{b}"'),
        ({"unique": True, "unique_key": "{acount}"}, "names no parameter: 'acount'"),
        ({"reply": "no"}, "reply must be True or False"),
        ({"lock": "a", "limit": "2"}, "limit must be a whole number"),
        ({"retry_on": "OSError"}, "retry_on must be exception classes"),
        ({"debounce": 2, "expires": 1}, "longer than debounce"),
        ({"debounce_key": "k"}, "debounce_key= needs debounce="),
        ({"expires": 0}, "more than 0"),
        ({"overlap": True}, "overlap= needs cron= or every="),
    ],
)
def test_a_wrong_option_is_refused_at_start(options, words):
    with pytest.raises(ConfigurationError, match=f"Job X: .*{words}"):
        Definition("X", lambda account: None, **options).check()


def test_a_method_left_in_phps_spelling_is_refused_at_start():
    ported = type("Ported", (Job,), {"perform": print, "tearDown": print})
    with pytest.raises(ConfigurationError, match="Name it tear_down"):
        ClassDefinition("X", ported).check()


def test_a_count_backs_off_exponentially_with_jitter_up_to_an_hour():
    plan = schedule(2000)
    for retries, longest in ((0, 2), (3, 16), (1999, 3600)):
        waits = {next_delay(plan, retries) for _ in range(50)}
        assert len(waits) > 1
        assert longest * 0.75 <= min(waits) <= max(waits) <= longest
    assert next_delay(plan, 2000) is None


BERLIN = ZoneInfo("Europe/Berlin")


def ticks(cron, start, hours):
    """What a scheduler fires that is restarted every ten minutes."""
    entry, begin = Recurring("a", "A", cron, timezone="Europe/Berlin"), start.timestamp()
    found = {entry.next_after(begin + step * 600) for step in range(hours * 6)}
    return [f"{datetime.fromtimestamp(t, BERLIN):%d %H:%M%z}" for t in sorted(found)]


def test_a_daily_job_fires_once_on_the_nights_when_the_clocks_change():
    assert ticks("30 2 * * *", datetime(2026, 3, 29, tzinfo=BERLIN), 6) == [
        *("29 03:00+0200", "30 02:30+0200")
    ]
    assert ticks("30 2 * * *", datetime(2026, 10, 25, tzinfo=BERLIN), 6) == [
        *("25 02:30+0200", "26 02:30+0100")
    ]


@pytest.mark.parametrize(
    ("cron", "autumn"),
    [("0 30 2 * * *", ["31 02:30+0200"]), ("*/30 2 * * *", ["31 02:00+0200", "31 02:30+0200"])],
)
def test_any_job_with_a_fixed_hour_goes_by_the_wall_clock(cron, autumn):
    assert ticks(cron, datetime(2027, 3, 28, tzinfo=BERLIN), 6)[:-1] == ["28 03:00+0200"]
    assert ticks(cron, datetime(2027, 10, 31, tzinfo=BERLIN), 6)[:-1] == autumn


@pytest.mark.parametrize(
    ("wrapping", "plain"),
    [
        ("0 9 * * sat-sun", "0 9 * * sat,sun"),
        ("0 0 9 * * wed,5-1", "0 0 9 * * wed,fri,sat,sun,mon"),
        ("0 22-04/2 * NOV-2 *", "0 22,0,2,4 * nov,dec,jan,feb *"),
        ("0 9 * * 5-7", "0 9 * * 5-7"),
    ],
)
def test_a_range_may_wrap_around(wrapping, plain):
    entry = Recurring("a", "A", wrapping)
    assert entry.next_after(1.8e9) == Recurring("a", "A", plain).next_after(1.8e9)


@pytest.mark.parametrize("every", ["15m", " 0.25 Hours", 900, "900", timedelta(minutes=15)])
def test_an_interval_has_the_same_ticks_however_it_is_written(every):
    entry = Definition("X", print, every=every, overlap=True).recurring
    assert [entry.next_after(moment) for moment in (8999.9, 9000, 9899)] == [9000, 9900, 9900]
    assert (entry.latest(9000, 100_000), entry.schedule) == (99_900, "every 900")


def test_an_hourly_job_fires_in_both_of_the_repeated_hours():
    assert ticks("@hourly", datetime(2026, 10, 25, 1, tzinfo=BERLIN), 3) == [
        *("25 02:00+0200", "25 02:00+0100", "25 03:00+0100")
    ]


def test_the_latest_of_a_years_missed_ticks_is_found():
    entry = Recurring("a", "A", "*/7 * * * * *")
    assert entry.latest(1_700_000_040, 1_731_536_040 + 20) == 1_731_536_040 + 14
    assert entry.latest(1_700_000_040, 1_700_000_046) is None
