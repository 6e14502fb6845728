"""Adding up the phases, and printing how often each fault, action and check really happened."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from chaos.checker.history import DIRTY_EXIT
from chaos.evidence import Evidence
from chaos.ledger import BY_OLD_WORKER, BY_QUICK_CLAIM, STOPPED, Run
from chaos.run import Result

_SHOWN_OF_A_KIND = 10


class Report:
    def __init__(self) -> None:
        self.problems: list[str] = []
        self._tables: dict[str, dict[str, Counter[str]]] = {}

    def add(self, phase: str, result: Result, seconds: float) -> None:
        evidence, saboteur, findings = result.evidence, result.saboteur, result.findings
        runs, failures = evidence.runs, evidence.failures
        interrupted = sum(failure["exception"] == DIRTY_EXIT for failure in failures)
        kinds = Counter(evidence.orders[run.n].kind.name for run in runs)
        figures = {
            "jobs": len(evidence.orders),
            "enqueues of unknown outcome": sum(not order.is_sure for order in evidence.orders),
            "runs": len(runs),
            "runs by 0.2.0": sum(bool(run.flags & BY_OLD_WORKER) for run in runs),
            "of those, quick claims": sum(bool(run.flags & BY_QUICK_CLAIM) for run in runs),
            "runs in batches": sum(kinds[name] for name in kinds if "Batched" in name),
            "runs of PHP's classes": sum(kinds[name] for name in kinds if "Php" in name),
            "runs in shared pools": sum(kinds[name] for name in kinds if "Pooled" in name),
            "of those, stopped beside another": _stopped_beside_neighbours(evidence),
            "runs killed midway": sum(run.ending is None for run in runs),
            "failed as planned or cancelled": len(failures) - interrupted,
            "failed as dirty exits": interrupted,
            "faults": saboteur.done.total(),
            "seconds": round(seconds),
        }
        self._add("figure", {phase: figures})
        self._add("fault", {"struck": saboteur.done, "took effect": saboteur.done - saboteur.idle})
        self._add("operation", {"tried": result.tried, "took effect": result.effective})
        self._add("checked", {phase: findings.checked})
        self._add("outside the promises", {phase: +findings.apart})
        self.problems += [f"{problem} [{phase}]" for problem in findings.problems]

    def print(self) -> None:
        for title, columns in self._tables.items():
            rows = list(dict.fromkeys(row for column in columns.values() for row in column))
            width = max(map(len, [title, *rows]))
            print(f"\n{title:<{width}}" + "".join(f"{name:>16}" for name in columns))
            for row in rows if title == "figure" else sorted(rows):
                cells = "".join(f"{column[row]:>16,}" for column in columns.values())
                print(f"{row.replace('_', ' '):<{width}}{cells}")
        print()
        seen: Counter[str] = Counter()
        for problem in self.problems:
            seen[kind := problem.partition(":")[0]] += 1
            if seen[kind] <= _SHOWN_OF_A_KIND:
                print(problem)
        if seen:
            print("Broken promises:", ", ".join(f"{kind} {n}" for kind, n in seen.most_common()))

    def _add(self, title: str, columns: Mapping[str, Mapping[str, int]]) -> None:
        for name, counts in columns.items():
            self._tables.setdefault(title, {}).setdefault(name, Counter()).update(counts)


def _stopped_beside_neighbours(evidence: Evidence) -> int:
    """The stopped runs that shared their pools with a run that went on to its end."""
    by_runner: defaultdict[int, list[Run]] = defaultdict(list)
    for run in evidence.runs:
        if "Pooled" in evidence.orders[run.n].kind.name:
            by_runner[run.runner].append(run)
    return sum(
        any(
            one.has_returned and one.start < run.last_seen and run.start < one.last_seen
            for one in runs
        )
        for runs in by_runner.values()
        for run in runs
        if run.ending == STOPPED
    )
