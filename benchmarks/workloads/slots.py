"""What a worker weighs while eight PHP jobs are running."""

from benchmarks import backlog
from benchmarks.arena import Arena
from benchmarks.contestant import Contestant, Mode
from benchmarks.results import Figures, Metric


def eight_running(arena: Arena, contestant: Contestant) -> Figures:
    backlog.push(arena.redis, "hold", 8, age=0, track=False)
    with arena.worker(contestant, contestant.setups[Mode.EIGHT]) as worker:
        worker.wait_for(arena.ledger.count, 8)
        return {Metric.MEMORY: worker.megabytes()}
