"""The pytest plugin, in a user's own test run."""

import shutil
from pathlib import Path


def test_a_users_tests_run_in_memory_and_never_reach_the_real_redis(site):
    site.write("test_app.py", Path(__file__).with_name("users_tests.py").read_text())
    run = site.start("pytest", "-q", "-p", "no:cacheprovider", "test_app.py")
    assert run.finish() == 0
    assert "5 passed" in run.output
    assert site.keys() == []


def test_jobs_can_be_drained_inside_an_async_test(site):
    @site.module("inside.py")
    def _():
        import asyncio

        from samples import async_wait

        from pyresque.testing import Sandbox

        async def main():
            with Sandbox() as sandbox:
                async_wait.enqueue("done", gate=".")
                assert [run.result for run in sandbox.drain()] == ["done"]
                assert sandbox.perform('{"class":"AsyncWait","args":[["raw","."]]}') == "raw"

        asyncio.run(main())

    assert site.start("python", "inside.py").finish() == 0


def test_a_job_that_runs_past_its_timeout_fails_as_in_a_worker(site):
    @site.module("slow.py")
    def _():
        import asyncio
        import time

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
