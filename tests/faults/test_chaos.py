"""A short chaos run, and proof that its checker sees a worker that is broken on purpose."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from chaos import fleet
from chaos.checker import check

ROOT = Path(__file__).parents[2]


def chaos(tmp_path, monkeypatch, *options):
    if not shutil.which("php"):
        pytest.skip("needs php")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-m", "chaos", *options]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            output = process.communicate()[0]
        finally:
            process.terminate()  # which, unlike a kill, lets it end what it started
    return process.returncode, output


def total(row, output):
    cells = re.search(rf"^{row} +([\d, ]+)$", output, re.MULTILINE)[1]
    return sum(map(int, cells.replace(",", "").split()))


@pytest.mark.timeout(600)
def test_a_short_chaos_run_accounts_for_every_job(tmp_path, monkeypatch):
    code, output = chaos(tmp_path, monkeypatch, "--jobs=6000", "--faults=16")
    assert (code, output.splitlines()[-1]) == (0, "Every job is accounted for."), output
    assert total("faults", output) == 16
    if "without 0.2.0 workers" in output:
        pytest.skip("needs Git's history for the chaos run's 0.2.0 workers")
    assert total("runs by 0.2.0", output)


IN_ANY_RUN = [
    *(r"lost: .*\(Plain", r"ran twice: .*\(Plain", r"wrong status: .*\(Plain", "step ran twice"),
    *(r"wrong status: .*\(Batched", "wrong debounce", "wrong checkpoint"),
    r"wrong status: .*\(Php",
]
WITH_GOOD_TIMING = [
    *("worked after cancel", "late status", "retry lost", "ran while paused", "unknown class"),
    *("no timeout: .*Thread", "no timeout: .*Task", "over the limit"),
    "wrong failure: .*half written",
    *(r"worked after cancel: .*\(LongPooled", r"worked after cancel: .*\(PhpLong"),
    *("worked beside its retry: .*Pooled", "worked beside its retry: .*Php"),
    *("ran while held", "waited its turn too long: small", "wrong size of pool"),
]


@pytest.mark.timeout(600)
def test_a_chaos_run_catches_a_broken_worker(tmp_path, monkeypatch):
    """Some harm needs an operator to act at the right moment, and so a longer run."""
    is_thorough = "CHAOS_THOROUGH" in os.environ  # `make chaos` sets it
    jobs = f"--jobs={60_000 if is_thorough else 7000}"
    options = ("--phase=direct", jobs, "--faults=0", "--app=tests.faults.broken_app")
    code, output = chaos(tmp_path, monkeypatch, *options)
    assert code == 1
    [saved] = tmp_path.glob("*/direct/evidence.pickle")
    problems = "\n".join(check(pickle.loads(saved.read_bytes())).problems)
    expected = IN_ANY_RUN + WITH_GOOD_TIMING if is_thorough else IN_ANY_RUN
    missed = [one for one in expected if not re.search(f"^{one}", problems, re.M)]
    assert not missed, f"{output}\nNot found: {missed}"


def test_a_checkout_without_the_old_commit_has_no_old_code(tmp_path, monkeypatch):
    monkeypatch.setattr(fleet, "OLD_COMMIT", "0" * 40)
    assert fleet.unpack_old_code(tmp_path / "old") is None


def test_the_checker_imports_nothing_of_pyresque():
    program = "import sys, chaos.checker; sys.exit('pyresque' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], cwd=ROOT).returncode == 0
