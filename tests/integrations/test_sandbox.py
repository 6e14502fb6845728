"""The pytest plugin, in a user's own test run."""

import shutil
from pathlib import Path

USERS_TESTS = r"""
    import time
    import pytest
    from pyresque import Resque, State, current_job, job

    client = Resque()  # made before any sandbox, as apps do
    client.size("mail")  # and already connected
    ran = []

    @job("Greet", queue="mail", retry=[60])
    async def greet(name: str):
        ran.append(name)
        if name == "flaky" and current_job().attempt == 1 or name == "broken":
            raise KeyError(name)
        return name.upper()

    @job("Nightly", cron="@daily", rate="1/h")
    def nightly(): ran.append("nightly")

    @pytest.fixture(autouse=True)
    def forget(): ran.clear()

    def test_enqueued_and_drain(resque_sandbox):
        token = client.enqueue("mail", "Greet", {"name": "a"}, track=True)
        greet.enqueue("b")
        assert [j.args for j in resque_sandbox.enqueued("greet")] == [{"name": "a"}, {"name": "b"}]
        assert [run.result for run in resque_sandbox.drain()] == ["A", "B"]
        assert client.status(token).state is State.COMPLETE

    def test_delays_and_retries(resque_sandbox):
        assert client.queues() == []
        greet.using(delay=10).enqueue("flaky")
        assert [one.due for one in resque_sandbox.delayed()] == [time.time() + 10]
        for seconds, runs in ((9, 0), (1, 1), (59, 1), (1, 2)):
            resque_sandbox.advance(seconds)
            resque_sandbox.drain("mail")
            assert len(ran) == runs

    def test_cron_and_rates(resque_sandbox):
        resque_sandbox.advance(86400)
        nightly.enqueue()
        resque_sandbox.drain()
        assert ran == ["nightly"]
        resque_sandbox.advance(3600)
        resque_sandbox.drain()
        assert ran == ["nightly"] * 2

    def test_a_failure_is_raised(resque_sandbox):
        greet.using(retry=[]).enqueue("broken")
        with pytest.raises(KeyError):
            resque_sandbox.drain()
        assert resque_sandbox.admin.failed.count() == 1

    def test_raw_payloads(resque_sandbox):
        assert resque_sandbox.perform('{"class":"\\\\greet","args":[{"name":42}]}') == "42"
        with pytest.raises(KeyError):
            resque_sandbox.perform('{"class":"Greet","args":["broken"]}')
"""


def test_a_users_tests_run_in_memory_and_never_reach_the_real_redis(site):
    site.write("test_app.py", USERS_TESTS)
    run = site.start("pytest", "-q", "-p", "no:cacheprovider", "test_app.py")
    assert run.finish() == 0
    assert "5 passed" in run.output
    assert site.keys() == []


def test_jobs_can_be_drained_inside_an_async_test(site):
    site.write(
        "inside.py",
        """
        import asyncio
        from pyresque.testing import Sandbox
        from samples import async_wait

        async def main():
            with Sandbox() as sandbox:
                async_wait.enqueue("done", gate=".")
                assert [run.result for run in sandbox.drain()] == ["done"]
                assert sandbox.perform('{"class":"AsyncWait","args":[["raw","."]]}') == "raw"

        asyncio.run(main())
        """,
    )
    assert site.start("python", "inside.py").finish() == 0


def test_a_job_that_runs_past_its_timeout_fails_as_in_a_worker(site):
    site.write(
        "slow.py",
        """
        import asyncio, time
        from pyresque import job
        from pyresque.testing import Sandbox

        @job(timeout=0.05)
        def plain():
            for _ in range(300):
                time.sleep(0.01)

        @job(timeout=0.05)
        async def not_plain():
            await asyncio.sleep(3)

        @job(timeout=0.05, batch=2)
        def batched(items: list[int]):
            plain()

        @job(timeout=600)
        def quick():
            return "done"

        with Sandbox() as sandbox:
            plain.enqueue(), not_plain.enqueue(), batched.enqueue(1), quick.enqueue()
            print([run.result for run in sandbox.drain(raises=False) if run.result])
            print([failure.exception for failure in sandbox.admin.failed.latest()])
        """,
    )
    run = site.start("python", "slow.py")
    assert run.finish() == 0
    results, failures = run.output.splitlines()[-2:]
    assert (results, failures.count("JobTimeout")) == ("['done']", 3)


def test_lifespan_and_fakes_in_a_users_tests(site):
    shutil.copy(Path(__file__).with_name("sandboxed_app.py"), site.folder)
    site.write("pyresque.toml", "[php.'App\\Flaky']\nretry = [5]\nfork = false")
    run = site.start("pytest", "-q", "--strict-markers", "sandboxed_app.py")
    assert run.finish() == 0
    assert "5 passed" in run.output
