"""`pyresque run --failed` replays a failure, and Redis is the same afterwards."""

import re
import shutil
from pathlib import Path

from pyresque.admin import Admin
from pyresque.store.base import WRITES

SECRET = "correct-horse-battery"


def contents(site):
    """Redis's count of writes also shows one that was undone."""
    changes = site.redis.info("persistence")["rdb_changes_since_last_save"]
    return changes, {key: site.redis.dump(key) for key in site.keys("*")}


def fail_in_a_worker(site):
    shutil.copy(Path(__file__).with_name("replayed_app.py"), site.folder / "jobs.py")
    site.drain()
    for key in site.keys("*:late:*"):  # these would expire in the middle of a comparison
        site.redis.delete(key)


def test_a_step_gets_what_it_had_in_production(site):
    site.push("Import", {"password": SECRET})
    fail_in_a_worker(site)
    before = contents(site)
    [failure] = site.failures()
    job_id = failure["payload"]["id"]
    assert "ValueError: page 7" in site.cli("run", "--failed", job_id, code=1)
    in_worker, replayed = site.marks()
    assert in_worker[:-1] == replayed[:-1] == [job_id, "q", 2, "shop", f"read with {SECRET}"]
    assert (in_worker[-1], replayed[-1]) == (6, 7)

    site.open_gate("mended")
    output = site.cli("run", "--failed", f" {job_id} ")
    assert re.findall(r"Would enqueue (\w+)", output) == ["Notify", "Load", "Load"]
    assert SECRET not in output
    assert contents(site) == before


def test_the_latest_failure_with_an_id_runs_unless_a_ref_names_another(site):
    for number in (1, 2):
        site.push("Batch", {"number": number, "password": SECRET}, id="nightly")
    site.push("Purge", id="purge")
    site.push_raw("no job")
    fail_in_a_worker(site)
    [invalid] = Admin(site.resque).failed.latest(1)
    before = contents(site)
    output = site.cli("run", "--failed", "nightly", code=1)
    assert "ValueError: 2 " in output and SECRET not in output
    ref = re.search(r"its ref: (\S+)\.", output)[1]
    assert f"ValueError: 1 {SECRET}" in site.cli("run", "--failed", ref, "--reveal", code=1)

    site.open_gate("mended")
    output = site.cli("run", "--failed", "purge", code=1)
    assert "it can read 0" in output and "`pyresque run` changes nothing" in output
    assert "never run" in site.cli("run", "--failed", invalid.ref, code=1)
    assert "No failed job has the id x" in site.cli("run", "--failed", "x", code=1)
    assert "either" in site.cli("run", "Batch", "--failed", "nightly", code=2)
    assert contents(site) == before


def test_each_of_our_commands_is_known_to_write_or_not(site):
    store = Path(__file__).parents[2] / "pyresque" / "store"
    text = "".join(path.read_text() for kind in ("py", "lua") for path in store.rglob(f"*.{kind}"))
    flags = {name.upper(): about["flags"] for name, about in site.redis.command().items()}
    ours = flags.keys() & set(re.findall(r"""["']([A-Z]+)["']""", text))
    assert {"LRANGE", "RPUSH"} <= ours
    assert {name for name in ours if WRITES.search(repr(name))} == {
        name for name in ours if "write" in flags[name]
    }
