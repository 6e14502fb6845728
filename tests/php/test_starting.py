"""Loading the app, and the commands that do."""

import re

import pytest

from pyresque import job
from pyresque.config import load
from pyresque.errors import ConfigurationError
from pyresque.php.app import PhpApp
from pyresque.php.sources import likely_jobs


@pytest.fixture
def php_app(site, monkeypatch):
    """Gives the app of the site's folder, in this process."""
    monkeypatch.chdir(site.folder)

    def build(**env):
        for name, value in (site.env | env).items():
            monkeypatch.setenv(name, value)
        return PhpApp([(site.env | env)["APP_INCLUDE"]], load())

    return build


@pytest.mark.parametrize(
    ("source", "env", "expected"),
    [
        ("", {"PHP_COMMAND": "no-such-php"}, "`no-such-php` failed .No such file.*PHP_COMMAND"),
        ("", {"PHP_COMMAND": "php --no-such-flag"}, "did not run pyresque's script"),
        ("", {"PHP_COMMAND": "php -d disable_functions=pcntl_fork"}, "pcntl extension"),
        ("", {"APP_INCLUDE": "missing.php"}, "no such file"),
        ("syntax error", {}, "failed to load: syntax error.*app.php:1"),
        ("throw new Exception('No\ndatabase');", {}, "Uncaught Exception: No database in"),
        ("die('No licence');", {}, "exit code 0, after printing 'No licence'"),
        ("Resque::setBackend('db:1', 2);", {}, "Set REDIS_BACKEND=db:1/2 to match"),
        ("Resque::setBackend('redis://:sesame@db');", {}, "6379/0 and REDIS_BACKEND_PASSWORD to"),
        ("Resque::setBackend(fn () => 1);", {"REDIS_BACKEND": ""}, "Set REDIS_BACKEND to match"),
        ("Resque_Redis::prefix('shop');", {}, "Set PREFIX=shop to match"),
    ],
)
def test_an_app_that_will_not_do_is_refused_in_one_line(site, php_app, source, env, expected):
    site.write("app.php", f"<?php {source}")
    with pytest.raises(ConfigurationError, match=expected) as refusal:
        php_app(**env).check()
    assert "\n" not in str(refusal.value) and "sesame" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[php]\ntimeout = 5", "timeout is no setting"),
        ("[php]\nonly = 5", "only must be a list"),
        ("[php.'*']\ntimout = 5", "'timout' is not an option"),
        ("[php.'*']\nfork = 'no'", "fork must be true or false"),
        ("[php.'*']\nretry = 'often'", r"\*: retry"),
        ("[php.'A*']\ncron = '@daily'", "whole name"),
        ('[php."App\\test"]', "single quotes"),
    ],
)
def test_wrong_options_are_refused(site, php_app, text, expected):
    site.write("pyresque.toml", text)
    with pytest.raises(ConfigurationError, match=rf"pyresque.toml: \[php\].*{expected}"):
        php_app()


def test_the_longest_pattern_wins_for_each_option(site, php_app):
    site.write(
        "pyresque.toml",
        r"""
        [PHP.'\app\e*']
        Timeout = "1m"
        limit = 2
        [PHP.'*']
        timeout = 5
        lock = "all"
        [PHP.'App\Echoes']
        every = "1h"
        """,
    )
    with (app := php_app()).running():
        echoes, throws = app.find(r"App\Echoes"), app.find(r"App\Throws")
    assert (echoes.timeout, echoes.limits[0].count) == (60, 2)
    assert (throws.timeout, throws.limits[0].count) == (5, 1)
    assert [entry.name for entry in app.recurring] == [r"App\Echoes"]


def test_the_autoloader_is_found_above_the_file_or_missed_aloud(site, php_app, monkeypatch):
    site.write("config/boot.php", "<?php Resque_Redis::prefix('shop');")
    monkeypatch.chdir("/")
    env = {"APP_INCLUDE": str(site.folder / "config/boot.php"), "PREFIX": "shop"}
    php_app(**env).check()
    (site.folder / "vendor/autoload.php").unlink()
    with pytest.raises(ConfigurationError, match=r"There is no vendor/autoload\.php"):
        php_app(**env).check()


def test_a_temporary_folder_that_will_not_do_is_named(php_app, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", "/no/such/folder")
    with pytest.raises(ConfigurationError, match="writable TMPDIR"):
        php_app().check()


def test_job_classes_are_guessed_from_the_files(site):
    site.write("src/A.php", "<?php namespace A; abstract class Task { function perform() {} }")
    site.write("src/B.php", r"<?php namespace B; class Mail extends \A\Task {} class Other {}")
    site.write("src/vendor/C.php", "<?php class C { function perform() {} }")
    assert likely_jobs([site.folder / "src"]) == [r"B\Mail"]


@pytest.mark.cold_start
def test_the_worker_and_doctor_say_what_is_wrong_in_one_line(site):
    site.write("app.php", "<?php Resque_Redis::prefix('shop');")
    worker = site.worker()
    assert worker.finish() != 0
    line = "APP_INCLUDE (app.php) sets its own prefix. Set PREFIX=shop to match."
    assert worker.output == f"pyresque: {line}\n"
    assert "PREFIX=shop" in site.cli("doctor", "--json", code=1)


def test_jobs_run_and_check_know_php_classes(site):
    @site.jobs
    def _():
        job(r"App\Throws")(lambda: 1)

    site.env["APP_INCLUDE"] = "app.php,jobs.py"
    site.write("pyresque.toml", "[php.'App\\Looks']\nfork = false")
    handlers = {job["name"]: job["handler"] for job in site.json("jobs")}
    assert handlers[r"App\Looks"] == "PHP, without a fork"
    assert (handlers[r"App\Echoes"], handlers[r"App\Throws"]) == ("PHP", "jobs.<lambda>")
    assert not {r"App\NoJob", r"App\Base"} & handlers.keys()
    assert site.cli("run", r"App\Echoes", '{"a": 1}') == '{"a": 1}\n'
    site.push(r"App\Echoes", {"a": 1})
    assert [one["handler"] for one in site.json("check", "q")["classes"]] == ["PHP"]


@pytest.mark.cold_start
def test_reload_sees_a_php_file(site):
    source = "<?php class Says { public $args, $queue, $job; function perform() { return %d; } }"
    site.write("app.php", source % 1)
    worker = site.worker(RELOAD=1)
    assert site.reaches(site.push("Says"), 4) == 1
    site.write("app.php", source % 2)
    worker.said("Stopped worker")
    assert site.reaches(site.push("Says"), 4) == 2


def test_check_fails_with_phps_error_for_a_class_that_cannot_be_loaded(site):
    site.write("app.php", "<?php spl_autoload_register(fn ($c) => is_file($c) && require $c);")
    broken = {
        "Typo": ("{ syntax", "ParseError: syntax error"),
        "Orphan": ("extends Gone {}", "Gone. not found"),
        "Unfinished": ("implements Countable {}", "contains 1 abstract method"),
    }
    for name, (source, _) in broken.items():
        site.write(name, f"<?php class {name} {source}")
        site.push(name)
    output = " ".join(site.cli("check", "q", "--ignore-unknown", code=1).split())
    for name, (_, error) in broken.items():
        assert re.search(rf"{name}, 1 job such as \w+: The class cannot be [^,]*{error}", output)


def test_doubled_backslashes_work_like_single_ones(site, php_app):
    site.write(
        "pyresque.toml",
        r"""
        [php]
        only = ['App\\*']
        [php.'\\App\\Throws']
        retry_on = ['App\\Declined']
        """,
    )
    with (app := php_app()).running():
        assert app.find(r"App\Throws").policy.retry_on == (r"App\Declined",)
        assert not list(app.mistakes())


def test_names_that_php_does_not_know_are_reported(site, app):
    site.write(
        "pyresque.toml",
        r"""
        [php.'App\Throw']
        retry = 1
        [php.'App\Throws']
        retry_on = ['RuntimeExeption', '\app\declined', 'Throwable', 'Exception', 'Error']
        [php.'Other*']
        no_retry_on = ['App\NoJob', 'pyresque.JobTimeout', 'Resque_Job_DirtyExitException']
        """,
    )
    expected = [
        r"[php.'Other*'] has App\NoJob in no_retry_on, but PHP has no such exception.",
        r"[php.'App\Throw'] has no effect, as PHP has no such job class that may run.",
        r"[php.'App\Throws'] has RuntimeExeption in retry_on, but PHP has no such exception.",
    ]
    assert re.findall(r"WARNING (\[php.*)", site.drain().output) == expected
    findings = [one for one in site.json("doctor") if one["subject"] == "app"]
    assert [one["text"] for one in findings if one["level"] == "warning"] == expected


def test_a_worker_with_no_jobs_beside_composer_suggests_php(site):
    (site.folder / "jobs.py").unlink()
    worker = site.worker(APP_INCLUDE=None)
    assert worker.finish() != 0 and "APP_INCLUDE=vendor/autoload.php" in worker.output
