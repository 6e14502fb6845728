"""`python -m chaos`. Exits with 1 if a promise was broken, and then keeps the logs."""

import argparse
import itertools
import pickle
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from chaos.fleet import OLD_COMMIT, unpack_old_code
from chaos.plan import PHASES, Phase
from chaos.report import Report
from chaos.run import run


def main() -> int:
    parser = argparse.ArgumentParser("python -m chaos", description=__doc__)
    parser.add_argument("--jobs", type=int, default=3_000_000)
    parser.add_argument("--faults", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=1, help="fixes the jobs and the faults' order")
    parser.add_argument("--phase", choices=PHASES, help="run only this one")
    parser.add_argument("--app", default="chaos.jobs", help="the workers' APP_INCLUDE")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that nothing is left running
    # A shell's background job ignores QUIT, and so would each worker until it has started.
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)
    sys.setswitchinterval(0.0005)  # the proxies are threads, and must not wait for the others

    report, root = Report(), Path(tempfile.mkdtemp(prefix="pyresque-chaos-"))
    phases = [PHASES[options.phase]] if options.phase else list(PHASES.values())
    shares = zip(phases, _split(options.jobs, phases), _split(options.faults, phases), strict=True)
    for phase, jobs, faults in shares:
        print(f"Phase {phase.name}: {jobs:,} jobs and {faults:,} faults.", flush=True)
        began, folder = time.monotonic(), root / phase.name
        folder.mkdir()
        old_code = unpack_old_code(folder / "0.2.0") if phase.has_old_workers else None
        if phase.has_old_workers and not old_code:
            print(f"Git has no commit {OLD_COMMIT} here, so this goes on without 0.2.0 workers.")
        result = run(phase, jobs, faults, options.seed, folder, options.app, old_code)
        report.add(phase.name, result, time.monotonic() - began)
        if result.findings.problems:
            (folder / "evidence.pickle").write_bytes(pickle.dumps(result.evidence))
            print(f"It found problems. The first is {result.findings.problems[0]}", flush=True)
    report.print()
    if report.problems:
        print(f"The logs and the evidence are in {root}")
        return 1
    print("Every job is accounted for.")
    shutil.rmtree(root)
    return 0


def _split(total: int, phases: Sequence[Phase]) -> list[int]:
    sums = [0, *itertools.accumulate(phase.share for phase in phases)]
    return [b - a for a, b in itertools.pairwise(round(total * one / sums[-1]) for one in sums)]


if __name__ == "__main__":
    sys.exit(main())
