import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support.site import BIN
from tests.support.waiting import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"


def adapted(site, name):
    text = (EXAMPLES / "deploy" / name).read_text()
    text = text.replace("/srv/app/.venv/bin", str(BIN)).replace("/srv/app", str(site.folder))
    return text.replace("localhost:6379", site.env["REDIS_BACKEND"])


def test_under_supervisord_a_stop_lets_the_job_finish(site):
    head = "[supervisord]\nnodaemon=true\nchildlogdir=.\n"
    supervisord = site.start(
        "supervisord", "-c", site.write("own.conf", head + adapted(site, "supervisord.conf"))
    )
    site.resque.enqueue_in(0.1, "low", "Wait")
    site.marked(1)
    eventually(lambda: site.redis.scard("resque:workers") == 2)
    supervisord.send_signal(signal.SIGTERM)
    eventually(lambda: site.redis.scard("resque:workers") == 1)
    site.open_gate()
    assert supervisord.finish() == 0
    assert (site.stat("processed"), site.failures(), site.keys("resque:worker*")) == (1, [], [])


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_unit(site):
    unit = site.write("pyresque-worker.service", adapted(site, "pyresque-worker.service"))
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verified.returncode == 0
    assert unit.name not in verified.stderr


def test_the_comment_job_gives_what_its_page_shows(site):
    token = site.push("CommentNotification", {"comment": "Hello"})
    site.drain(APP_INCLUDE=EXAMPLES / "comments" / "jobs.py")
    assert site.status(token)["result"] == {"sent": 4, "of": 4, "comment": "Hello"}
