"""The contestants, each on the fastest settings found for it. More settings are in apps/."""

import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks import php
from benchmarks.contestant import Contestant, Mode, Setup

HERE = Path(__file__).parent
PEERS = HERE.parent / ".venv-peers" / "bin"
SCRIPTS = Path(sys.executable).parent
PYRESQUE_PRODUCER = [sys.executable, "pyresque_app.py"]
GEVENT = "-m gevent.monkey --module"


def lineup() -> list[Contestant]:
    installs = php.installs()
    modern = next((install for install in installs if install.modern), None)
    master = next((install for install in installs if not install.modern), None)
    producer = (modern or installs[0]).producer if installs else PYRESQUE_PRODUCER
    no_fork = ["-d", "disable_functions=pcntl_fork"]
    return [
        _pyresque(producer),
        _php("php-1.3.6", "php-resque 1.3.6", modern, pace=2),
        _php("php-2017", "php-resque 2017 master", master, pace=250),
        _php("php-no-fork", "php-resque 1.3.6, no fork", modern, *no_fork, pace=5000),
        _on_php("ours-1.3.6", "pyresque on 1.3.6's classes", modern, pace=300),
        _on_php("ours-2017", "pyresque on the 2017 master's", master, pace=300),
        _on_php(
            "ours-no-fork",
            "pyresque on 1.3.6's, `fork = false`",
            modern,
            pace=8000,
            PYRESQUE_CONFIG="no-fork.toml",
        ),
        _sidekiq(),
        _bullmq(),
        _node_resque(producer),
        _huey(),
        _dramatiq(),
        _celery(),
        _saq(),
        _rq(),
    ]


def _pyresque(producer: Sequence[str]) -> Contestant:
    setups = {
        Mode.SERIAL: Setup(pace=18_000),
        Mode.CONCURRENT: Setup(env={"CONCURRENCY": "100"}, pace=70_000),
        Mode.IO: Setup(env={"CONCURRENCY": "1000"}, pace=35_000),
        Mode.TWO_CORES: Setup(env={"COUNT": "2"}, pace=1800),
        Mode.LARGE: Setup(pace=18_000),
        Mode.WAKE: Setup(),
        Mode.FORK: Setup(env={"MAX_JOBS": "1"}, pace=300),
    }
    worker = ["env", "APP_INCLUDE=pyresque_app.py", str(SCRIPTS / "pyresque-worker")]
    scheduler = [str(SCRIPTS / "pyresque-scheduler")]
    return Contestant("pyresque", "pyresque", worker, producer, setups, scheduler, reads_php=True)


def _php(name: str, label: str, install: php.Install | None, *ini: str, pace: int) -> Contestant:
    serial = Setup(pace=pace)
    setups = {
        Mode.SERIAL: serial,
        Mode.IO: Setup(pace=min(pace, 80)),
        Mode.EIGHT: Setup(env={"COUNT": "8"}),
        Mode.WAKE: Setup(env={"BLOCKING": "1"}),  # BLPOP in place of a sleep
    }
    if install is None:
        return Contestant(name, label, (), (), setups, missing="not in PHP_RESQUE_AUTOLOAD")
    command = [*install.php, *ini]
    worker = ["env", "APP_INCLUDE=jobs.php", *command, str(install.bin / "resque")]
    # Its INTERVAL is in whole seconds.
    scheduler = ["env", "INTERVAL=1", *command, str(install.bin / "resque-scheduler")]
    return Contestant(
        name, label, worker, install.producer, _complete(setups), scheduler, reads_php=True
    )


def _on_php(
    name: str, label: str, install: php.Install | None, pace: int, **env: str
) -> Contestant:
    """pyresque with php-resque's own job classes, library and PHP command."""
    if install is None:
        return Contestant(name, label, (), (), {}, missing="not in PHP_RESQUE_AUTOLOAD")
    env |= {"APP_INCLUDE": f"{install.autoloader},jobs.php", "PHP_COMMAND": shlex.join(install.php)}
    setups = {
        Mode.SERIAL: Setup(env=env, pace=pace),
        Mode.EIGHT: Setup(env=env | {"CONCURRENCY": "8"}),
    }
    worker = [str(SCRIPTS / "pyresque-worker")]
    return Contestant(name, label, worker, install.producer, setups, reads_php=True)


def _sidekiq() -> Contestant:
    setups = {
        Mode.SERIAL: Setup("-c 1", pace=12_000),  # more threads only contend for Ruby's lock
        Mode.IO: Setup("-c 150", pace=8000),
    }
    worker = ["sidekiq", "-r", "./sidekiq_app.rb", "-e", "production", "-q", "bench"]
    missing = "" if shutil.which("sidekiq") else "install Debian's ruby-sidekiq"
    producer = ["ruby", "sidekiq_app.rb"]
    return Contestant("sidekiq", "Sidekiq", worker, producer, _complete(setups), missing=missing)


def _bullmq() -> Contestant:
    setups = {
        Mode.SERIAL: Setup(pace=8000),
        Mode.CONCURRENT: _slots(100, pace=22_000),
        Mode.IO: _slots(500, pace=18_000),
    }
    worker = ["node", "bullmq_app.js"]
    producer, missing = [*worker, "--produce"], _missing_from_npm("bullmq")
    return Contestant("bullmq", "BullMQ", worker, producer, _complete(setups), missing=missing)


def _missing_from_npm(package: str) -> str:
    is_installed = shutil.which("node") and (HERE / "node_modules" / package).exists()
    return "" if is_installed else "run `npm install` in benchmarks/"


def _node_resque(producer: Sequence[str]) -> Contestant:
    setups = {
        Mode.SERIAL: Setup(pace=7000),
        # Past these numbers its one core is full, and only its memory grows.
        Mode.CONCURRENT: _slots(300, pace=18_000),
        Mode.IO: _slots(1000, pace=16_000),
        Mode.WAKE: Setup(env={"BENCH_POLL_MS": "1"}),  # it can only poll; 5 s by default
    }
    return Contestant(
        "node-resque",
        "node-resque",
        ["node", "node_resque_app.js"],
        producer,
        _complete(setups),
        reads_php=True,
        missing=_missing_from_npm("node-resque"),
    )


def _huey() -> Contestant:
    app = "huey.bin.huey_consumer huey_app.huey --quiet --no-periodic --disable-health-check"
    setups = {
        Mode.SERIAL: Setup(f"-m {app}", pace=8000),
        Mode.IO: _slots(120, f"{GEVENT} {app} -k greenlet -w 120", pace=5000),  # beats threads
    }
    return _python("Huey", "huey_consumer", setups)


def _dramatiq() -> Contestant:
    app = "dramatiq dramatiq_app --processes 1 --threads"
    # By default it fetches two messages and sleeps, which makes one thread 30 times slower.
    # Each prefetch is well short of the backlog, or the warm-up would hide all its fetching.
    eager = {"dramatiq_queue_prefetch": "2000", "dramatiq_worker_timeout": "100"}
    modest = {"dramatiq_queue_prefetch": "100", "dramatiq_worker_timeout": "10"}
    setups = {
        Mode.SERIAL: Setup(f"-m {app} 1", eager, pace=8000),
        Mode.LARGE: Setup(f"-m {app} 1", modest, pace=8000),
        Mode.TWO_CORES: Setup(f"-m {app} 1", modest, copies=2, pace=1600),
        # Greenlets beat threads.
        Mode.IO: Setup(f"{GEVENT} {app} 120", {**eager, "BENCH_SLOTS": "120"}, pace=6500),
        # It can only poll, and with 1 ms it never sleeps at all.
        Mode.WAKE: Setup(f"-m {app} 1", {"dramatiq_worker_timeout": "2"}),
    }
    return _python("Dramatiq", "dramatiq", setups)


def _celery() -> Contestant:
    # No chatter between workers, and no limit on prefetching.
    app = (
        "-m celery -A celery_app worker --without-gossip --without-mingle --without-heartbeat"
        " --prefetch-multiplier 0"
    )
    setups = {
        Mode.SERIAL: Setup(f"{app} --pool solo", pace=6000),  # no hand-over to a child
        Mode.IO: Setup(f"{app} --pool threads --concurrency 100", pace=3200),  # beats gevent
    }
    return _python("Celery", "celery", setups)


def _saq() -> Contestant:
    app = "-m saq saq_app.settings --quiet"
    setups = {
        Mode.SERIAL: Setup(app, pace=2200),
        # Enough slots to fill its one core; more only add connections.
        Mode.CONCURRENT: _slots(20, app, pace=2600),
        Mode.IO: _slots(100, app, pace=2300),
    }
    return _python("SAQ", "saq", setups)


def _rq() -> Contestant:
    # SimpleWorker does not fork for each job. RQ has no concurrency inside a process.
    app = "-m rq.cli worker --config rq_app --worker-class rq.SimpleWorker --quiet"
    setups = {Mode.SERIAL: Setup(app, pace=500), Mode.IO: Setup(app, pace=80)}
    return _python("RQ", "rq", setups)


def _slots(count: int, options: str = "", *, pace: float) -> Setup:
    return Setup(options, {"BENCH_SLOTS": str(count)}, pace=pace)


def _python(label: str, script: str, setups: Mapping[Mode, Setup]) -> Contestant:
    name, python = label.lower(), str(PEERS / "python")
    missing = "" if (PEERS / script).exists() else "not in .venv-peers"
    producer = [python, f"{name}_app.py"]
    return Contestant(name, label, [python], producer, _complete(setups), missing=missing)


def _complete(setups: Mapping[Mode, Setup]) -> dict[Mode, Setup]:
    serial = setups[Mode.SERIAL]
    # Two whole workers use two cores with none of a pool's hand-over between processes.
    pair = replace(serial, copies=2, pace=2 / (0.001 + 1 / serial.pace))
    return {Mode.LARGE: serial, Mode.WAKE: serial, Mode.TWO_CORES: pair, **setups}
