"""`pyresque route`, and the script that the PHP hand-over worker runs."""

import json
import signal

import pytest

from pyresque.errors import ConfigurationError
from pyresque.migration import rules
from pyresque.store import routing
from tests.support.migration import bundled, payload, values
from tests.support.waiting import eventually

RULES = (r"App\Classify=gpu", "*={queue}_php")


def test_a_burst_sorts_jobs_by_class_and_touches_nothing_else(site):
    gpu = [payload(r"\app\classify", 1), bundled(r"App\Classify", 2)]
    rest = [b"\xff", b"", *(payload("Other", n) for n in range(3, 500))]
    site.track("id1")
    site.push_raw(gpu[0], *rest, gpu[1])
    (site.folder / "jobs.py").unlink()

    router = site.start("pyresque", "route", *RULES, "--json", BURST=1)
    assert router.finish() == 0
    assert json.loads(router.output.splitlines()[-1])["message"] == "Stopped after moving 501 jobs"
    assert (site.resque.items("q"), site.resque.items("gpu"), site.resque.items("q_php")) == (
        [],
        gpu,
        rest,
    )
    assert (site.status("id1")["status"], site.keys("*stat:*")) == (1, [])


@pytest.mark.parametrize("stop", [signal.SIGQUIT, signal.SIGTERM], ids=lambda one: one.name)
@pytest.mark.cold_start
def test_it_finds_new_queues_pauses_and_stops_on_a_signal(site, stop):
    router = site.start("pyresque", "route", "*=php_{queue}", QUEUE="mail*", PIDFILE="pid")
    router.said("Routing")
    site.push_raw(payload("A", 1), queue="mail:eu")
    eventually(lambda: values(site, "php_mail:eu") == [1])
    router.send_signal(signal.SIGUSR2)
    router.said("Paused")
    site.push_raw(payload("A", 2), queue="mail:eu")
    assert values(site, "mail:eu") == [2]
    router.send_signal(signal.SIGCONT)
    eventually(lambda: values(site, "php_mail:eu") == [1, 2])

    assert len(routing.routers(site.resque.store)) == 1
    router.send_signal(stop)
    assert router.finish() == 0
    assert routing.routers(site.resque.store) == []
    assert not (site.folder / "pid").exists()


@pytest.mark.usefixtures("start_redis")
def test_it_rides_out_an_outage(site):
    router = site.start("pyresque", "route", *RULES)
    eventually(lambda: routing.routers(site.resque.store))
    site.server.stop()
    router.said("Trying again")
    site.server.start()
    site.push_raw(payload("Other", 1))
    eventually(lambda: values(site, "q_php") == [1])
    router.said("serves again")


def test_a_target_that_is_no_list_leaves_the_job_and_fails_the_burst(site):
    site.redis.set("resque:queue:gpu", "no list")
    site.push_raw(payload(r"App\Classify", 1))
    assert "queue:gpu: WRONGTYPE" in site.cli("route", *RULES, "--burst", code=1)
    assert values(site, "q") == [1]


def test_it_needs_a_rule_for_the_other_classes(site):
    assert "'*={queue}_php'" in site.cli("route", "A=gpu", code=2)


@pytest.mark.parametrize(
    ("typed", "queues", "complaint"),
    [
        (["*={queue}"], ["q"], "would loop"),
        (["A=q", "*=rest"], ["q"], "would loop"),
        (["*={queue}_php"], ["q", "q_php"], "would loop"),
        (["*=rest"], ["*"], "would loop"),
        (["*={queue}_php"], ["mail*"], "would loop"),
        (["A"], ["q"], "is no rule"),
        (["=a"], ["q"], "is no rule"),
        ([r"App\*=a"], ["q"], "is no rule"),
        (["A=a", r"\a=b"], ["q"], "contradicts"),
        (["A={queu}_php"], ["q"], "No worker could name"),
    ],
)
def test_a_bad_rule_is_refused(typed, queues, complaint):
    with pytest.raises(ConfigurationError, match=complaint):
        rules.refuse_loops(rules.parse(typed), queues)


def test_the_hand_over_moves_the_listed_classes_and_pops_the_first_other(site):
    listed = [payload("A", n) for n in range(250)]
    site.push_raw(*listed, payload("B", "php"), bundled("A", "later"))

    def take():
        return site.resque.store.run(
            routing.HAND_OVER, worker="host:1:q", queues=["e", "q"], rules=[("a", "{queue}_py")]
        )

    assert take() == (b"again", b"", None, None)
    assert take() == (b"job", b"", b"q", payload("B", "php"))
    assert take() == (b"empty", b"", None, None)
    assert site.resque.items("q_py") == [*listed, bundled("A", "later")]
    assert routing.past_moves(site.resque.store).routes == [("q", "q_py")]
