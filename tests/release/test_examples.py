import configparser
import re
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
import yaml

from tests.support.processes import is_alive
from tests.support.site import BIN
from tests.support.waiting import eventually

pytestmark = pytest.mark.cold_start

EXAMPLES = Path(__file__).parents[2] / "examples"


def adapted(site, name):
    text = (EXAMPLES / "deploy" / name).read_text()
    text = text.replace("/srv/app/.venv/bin", str(BIN)).replace("/srv/app", str(site.folder))
    return text.replace("localhost:6379", site.env["REDIS_BACKEND"])


def start_supervisord(site, programs):
    head = "[supervisord]\nnodaemon=true\nchildlogdir=.\n"
    return site.start("supervisord", "-c", site.write("own.conf", head + programs))


def test_under_supervisord_a_stop_lets_the_job_finish(site):
    supervisord = start_supervisord(site, adapted(site, "supervisord.conf"))
    site.resque.enqueue_in(0.1, "low", "Wait")
    site.marked(1)
    eventually(lambda: site.redis.scard("resque:workers") == 2)
    supervisord.send_signal(signal.SIGTERM)
    eventually(lambda: site.redis.scard("resque:workers") == 1)
    site.open_gate()
    assert supervisord.finish() == 0
    assert (site.stat("processed"), site.failures(), site.keys("resque:worker*")) == (1, [], [])


def test_under_supervisord_a_job_that_outlasts_the_stop_is_ended_and_recorded(site):
    supervisord = start_supervisord(site, adapted(site, "supervisord.conf").replace('"600"', '"1"'))
    token = site.push("Wait", queue="low")
    site.marked(1)
    family = psutil.Process(supervisord.pid).children(recursive=True)
    supervisord.send_signal(signal.SIGTERM)
    assert supervisord.finish() == 0
    assert [member.pid for member in family if is_alive(member.pid)] == []
    assert [failure["payload"]["id"] for failure in site.failures()] == [token]


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("supervisord.conf", "stopwaitsecs="),
        ("pyresque-worker.service", "TimeoutStopSec="),
        ("kubernetes.yaml", "terminationGracePeriodSeconds: "),
    ],
)
def test_a_manager_waits_for_the_worker_to_record_the_jobs_that_it_cuts_off(name, limit):
    text = (EXAMPLES / "deploy" / name).read_text()
    shutdown_timeout = re.search(r'SHUTDOWN_TIMEOUT(?:=|, value: )"?(\d+)', text)[1]
    assert int(re.search(rf"{limit}(\d+)", text)[1]) >= int(shutdown_timeout) + 10


def test_the_unit_outlives_a_job_that_is_killed_for_memory():
    unit = configparser.ConfigParser()
    unit.read(EXAMPLES / "deploy" / "pyresque-worker.service")
    assert unit["Service"]["OOMPolicy"] == "continue"


def test_compose_restarts_every_service():
    services = yaml.safe_load((EXAMPLES / "deploy" / "compose.yaml").read_text())["services"]
    assert {service.get("restart") for service in services.values()} == {"unless-stopped"}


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


def test_systemd_restarts_a_worker_whose_import_met_an_outage(site):
    @site.jobs
    def _():
        raise ConnectionRefusedError

    unit = (EXAMPLES / "deploy" / "pyresque-worker.service").read_text()
    settings = dict(re.findall(r"^(Restart\w*)=(.*)", unit, re.MULTILINE))
    assert str(site.worker().finish()) not in settings.get("RestartPreventExitStatus", "").split()
    assert settings["Restart"] == "always"
    assert int(settings["RestartSec"]) > 2  # systemd gives up after five starts in ten seconds
