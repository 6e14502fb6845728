import shutil
from pathlib import Path


def test_a_php_job_is_replayed_with_a_connection_that_only_reads(site, app):
    shutil.copy(Path(__file__).with_name("writes.php"), site.folder)
    site.env["APP_INCLUDE"] = "app.php,writes.php"
    job_id = site.push("Writes", {"order": 7})
    site.drain()
    site.redis.mset({"resque:note": "a note", "resque:lock": 1})
    before = site.redis.info("persistence")["rdb_changes_since_last_save"]
    site.env["MARK_EVENTS"] = 1
    output = site.cli("run", "--failed", job_id, code=1)
    assert "7 has a note" in output and '"queue:other" to Redis: Next(password)' in output
    assert "hunter2" not in output
    assert "POP" not in output
    assert site.marks()[-1] == "onFailure Exception"  # and not the app's failure backend
    assert site.redis.info("persistence")["rdb_changes_since_last_save"] == before
