"""A short chaos run, and proof that its checker sees each kind of harm."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from chaos.checker import DIRTY_EXIT, Absence, Evidence, check
from chaos.ledger import Run
from chaos.plan import KINDS, LOCKS, Order


def chaos(tmp_path, monkeypatch, *options):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command, root = [sys.executable, "-m", "chaos", *options], Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as process:
        try:
            output = process.communicate()[0]
        finally:
            process.terminate()  # which, unlike a kill, lets it end what it started
    return process.returncode, output


@pytest.mark.timeout(600)
def test_a_short_chaos_run_accounts_for_every_job(tmp_path, monkeypatch):
    code, output = chaos(tmp_path, monkeypatch, "--jobs=20000", "--faults=28")
    assert (code, output.splitlines()[-1]) == (0, "Every job is accounted for."), output


@pytest.mark.timeout(600)
def test_a_chaos_run_catches_a_broken_worker(tmp_path, monkeypatch):
    options = ("--jobs=2000", "--faults=0", "--app=tests.faults.broken_app")
    code, output = chaos(tmp_path, monkeypatch, *options)
    assert code == 1
    assert {"lost", "ran twice", "wrong status"} <= {
        line.partition(":")[0] for line in output.splitlines()
    }


def failure(exception=DIRTY_EXIT):
    return {"payload": {"args": [{"n": 0}]}, "exception": exception}


def kinds(evidence):
    return {problem.partition(":")[0] for problem in check(evidence)}


RUN = Run(0, attempt=1, worker=7, start=1, end=3, has_returned=True)
DONE = Evidence([Order(KINDS["Plain"], "t")], [RUN], [], {"t": {"status": 4, "result": 0}}, 1, 0)
FAILED = replace(
    DONE, runs=[], failures=[failure()], statuses={"t": {"status": 3, "result": None}}, failed=1
)


@pytest.mark.parametrize(
    ("sound", "change", "kind"),
    [
        (DONE, {"runs": [replace(RUN, end=None, has_returned=False)]}, "lost"),
        (DONE, {"runs": [RUN, RUN]}, "ran twice"),
        (DONE, {"runs": [RUN, replace(RUN, attempt=2)], "processed": 2}, "ran twice"),
        (DONE, {"statuses": {}}, "wrong status"),
        (DONE, {"statuses": {"t": {"status": 1, "result": None}}}, "wrong status"),
        (DONE, {"statuses": {"t": {"status": 4, "result": 9}}}, "wrong status"),
        (DONE, {"processed": 2}, "wrong counter"),
        (DONE, {"failed": 1}, "wrong counter"),
        (DONE, {"other_keys": ["resque:job:t:pid"]}, "left over"),
        (DONE, {"orders": [Order(KINDS["Plain"])]}, "left over"),
        (FAILED, {"statuses": DONE.statuses}, "wrong status"),
        (FAILED, {"failures": [failure()] * 2, "failed": 2}, "wrong failure"),
        (FAILED, {"failures": [failure("TypeError")]}, "wrong failure"),
        (FAILED, {"orders": [Order(KINDS["Retried"], "t")], "processed": 3}, "wrong failure"),
    ],
)
def test_the_checker_names_each_harm(sound, change, kind):
    assert (kinds(sound), kinds(replace(sound, **change))) == (set(), {kind})


@pytest.mark.parametrize(
    ("start", "absences", "found"),
    [
        (3, [], set()),
        (2, [], {"overlap"}),
        (2, [Absence(7, 1.5, 9)], set()),
        (2, [Absence(7, 5, 9), Absence(99, 0, 9)], {"overlap"}),
    ],
)
def test_jobs_of_one_lock_may_overlap_only_where_a_worker_was_away(start, absences, found):
    unsent = Order(KINDS["Locked"], is_sure=False)
    runs = [RUN, Run(LOCKS, 1, worker=8, start=start, end=4, has_returned=True)]
    assert kinds(Evidence([unsent] * (LOCKS + 1), runs, [], {}, 2, 0, absences=absences)) == found
