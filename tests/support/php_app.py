"""A site whose worker is given a PHP app, and the jobs that show what its listeners hear."""

import json
from pathlib import Path

TESTS = Path(__file__).parents[1]
STAND_IN = TESTS / "php" / "stand_in.php"
ALIASES = TESTS.parent / "compat" / "php" / "library.php"

AROUND = ["beforeFork", "afterFork", "beforePerform"]
COMPLETE = [*AROUND, "setUp", "perform", "tearDown", "afterPerform"]
THROWN = [*AROUND, "perform", r"onFailure App\Declined", r"backend App\Throws in q"]
DIRTY = ["onFailure DirtyExit", r"backend App\Ends in q"]
SCENARIO = [
    (r"App\Echoes", {"url": "a/b", "list": [1, 2.5, None]}, COMPLETE),
    (r"App\Echoes", {"skip": True}, [*AROUND, "setUp"]),
    (r"App\Enqueues", None, [*AROUND, "afterPerform"]),
    (r"App\Ends", {"by": "exit", "code": 3}, [*AROUND, *DIRTY]),
    (r"App\Ends", {"by": "destructor"}, [*AROUND, "afterPerform", "lingered"]),
    (r"App\Throws", {"recreate": True}, THROWN),
]
EVENTS = ["beforeFirstFork", *(event for *_, events in SCENARIO for event in events), *THROWN]


def install(site, autoloader):
    site.write("vendor/autoload.php", f"<?php require '{autoloader}'; require '{ALIASES}';")
    site.write("app.php", (TESTS / "php" / "app.php").read_text())
    site.env["APP_INCLUDE"] = "app.php"


def push_scenario(site):
    """Returns the ids, which are the same each time."""
    return [
        site.push(name, args, id=f"job-{number}") for number, (name, args, _) in enumerate(SCENARIO)
    ]


def queued(site, queue):
    return [json.loads(raw)["args"][0] for raw in site.resque.items(queue)]
