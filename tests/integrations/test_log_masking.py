import json

import pytest

from pyresque import Job, hooks, job


def app_jobs():
    import logging

    @job("Login")
    def login(user, password, iban=""):
        logging.getLogger("app").warning("%s tries %s, key=7", user, password)
        raise ValueError(f"{password} is wrong for {iban}")

    class Code:
        def __init__(self, text):
            raise ValueError(f"{text} is no code")

    @job("Pay", lock="{token}")
    def pay(token: Code): ...

    @job("Pop")
    class Pop(Job):
        async def perform(self):
            raise KeyError(self.args.pop("token"))

    @hooks.on_failure
    def alert(error, failed):
        raise RuntimeError(str(error))


def push_secrets(site):
    site.write("pyresque.toml", '[mask]\nnames = ["iban"]')
    site.push("Login", {"user": "ada", "password": "secret-1", "iban": "secret-2"})
    site.push("Login", ["bob", "secret-3"])
    site.push("Pay", {"token": "secret-4"})
    site.push("Pop", {"token": "secret-5"})


@pytest.mark.parametrize(("log_format", "concurrency"), [("text", 1), ("json", 4)])
def test_no_line_of_the_log_has_a_secret(site, log_format, concurrency):
    site.jobs(app_jobs)
    push_secrets(site)
    worker = site.drain(VVERBOSE=1, LOG_DIR="logs", LOG_FORMAT=log_format, CONCURRENCY=concurrency)
    [file] = site.folder.glob("logs/*.info.log")
    for log in (worker.output, file.read_text()):
        assert "secret-" not in log
        assert "{'user': 'ada', 'password': '[hidden]', 'iban': '[hidden]'}" in log
        assert "['bob', '[hidden]']" in log
        assert "ada tries [hidden], key=7" in log
        assert "[hidden] is no code" in log
        assert "in login" in log and "RuntimeError: [hidden] is wrong" in log
    stored = json.dumps([record["payload"] for record in site.failures()])
    assert stored.count("secret-") == 5


def test_the_apps_own_handler_gets_masked_records(site):
    site.jobs(app_jobs)

    @site.more_jobs
    def _():
        import logging

        logging.basicConfig(filename="own.log", level="INFO")

    push_secrets(site)
    site.drain()
    log = (site.folder / "own.log").read_text()
    assert "ValueError: [hidden] is wrong" in log and "secret-" not in log


def test_log_secrets_reveals_them(site):
    site.jobs(app_jobs)
    push_secrets(site)
    output = site.drain(VVERBOSE=1, LOG_SECRETS=1).output
    assert "'password': 'secret-1'" in output and "[hidden]" not in output


def test_a_huge_error_is_cut_in_the_log(site):
    @site.jobs
    def _():
        @job("Huge")
        def huge():
            raise ValueError("x" * 5_000_000)

    site.push("Huge")
    assert 1000 < len(site.drain().output) < 200_000


def test_a_failing_enqueue_hook_tells_no_secret(site):
    @site.jobs
    def _():
        @hooks.before_enqueue
        def refuse(new_job):
            raise ValueError(f"{new_job.args['token']} has expired")

    site.write(
        "pyresque.toml", '[cron.sync]\nclass = "Mark"\nevery = "1s"\nargs = {token = "secret-1"}'
    )
    site.resque.enqueue_in(0.01, "q", "Mark", {"token": "secret-2"})
    scheduler = site.scheduler()
    scheduler.said("went to the failed list: [hidden] has expired")
    scheduler.said("ValueError: [hidden] has expired")
    assert "secret-" not in scheduler.output


def test_a_line_from_a_jobs_own_thread_is_masked(site):
    @site.jobs
    def _():
        import logging
        import threading
        from concurrent.futures import ThreadPoolExecutor

        @job("Threads")
        def threads(api_key):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(logging.warning, "pool %s", api_key)
            thread = threading.Thread(target=logging.warning, args=("thread %s", api_key))
            thread.start()
            thread.join()

    site.push("Threads", {"api_key": "hunter2hunter2"})
    output = site.drain().output
    assert "pool [hidden]" in output
    assert "thread [hidden]" in output
