"""A subprocess that a job starts with an environment of its own."""

import pytest

from pyresque.process.identity import is_running


@pytest.mark.parametrize(("name", "concurrency"), [("Plain", 1), ("Async", 4)])
def test_what_it_leaves_in_the_background_stops_with_the_job(site, name, concurrency):
    site.jobs("""
        import subprocess

        COMMAND = "sleep 60 > /dev/null & echo $! $OWN $QUEUE > pid"
        ENV = {"PATH": os.environ["PATH"], "OWN": "own"}

        @job("Plain")
        def plain():
            subprocess.run(COMMAND, shell=True, env=ENV)
            mark("started")
            wait_at()

        @job("Async")
        async def not_plain():
            await (await asyncio.create_subprocess_shell(COMMAND, env=ENV)).wait()
            mark("started")
            await await_at()
    """)
    site.worker(CONCURRENCY=concurrency)
    token = site.push(name)
    site.marked(1)
    pid, *variables = (site.folder / "pid").read_text().split()
    assert is_running(int(pid)) and variables == ["own"]
    site.cli("cancel", token, "--yes")
    assert not is_running(int(pid))
