"""A complete job has no arguments any more, by which its result could be masked."""

from pathlib import Path

from pyresque import Call, chain, group
from pyresque.admin import Admin, Query
from pyresque.store import statuses

APP = Path(__file__).with_name("secret_results_app.py")
SECRET = {"password": "hunter2hunter2"}


def test_a_result_that_repeats_a_secret_reaches_php_but_no_operator(site):
    names = ("Login", "ManyLogins", "CalmLogin", "CalmLogin", "LoginFlow")
    tokens = [site.push(name, SECRET) for name in names]
    tokens.append(site.push("Login", ["hunter2hunter2"]))
    tokens.append(site.push("Notify", {"device_tokens": ["hunter2hunter2"]}))
    late = site.push("Login", SECRET, track=False)
    harmless = site.push("Login", SECRET | {"text": "logged in"})
    named = site.push("Login", SECRET | {"text": "used password={}"})
    site.worker(APP_INCLUDE=APP)
    for token in (*tokens, named):
        site.reaches(token, 4)
    site.track(late)
    statuses.apply_all_pending(site.resque.store)

    admin = Admin(site.resque)
    for token in (*tokens, late):
        sent = site.reaches(token, 4)
        assert "hunter2hunter2" in str(sent)
        assert admin.show(token).result == admin.status(token).result == "[hidden]"
        assert admin.revealing().show(token).result == site.resque.wait(token, 45) == sent
    assert admin.show(harmless).result == "logged in"
    assert admin.show(named).result == "used password=[hidden]"


def test_later_steps_get_such_a_result_but_neither_the_log_nor_an_operator_does(site):
    login, repeat, refuse = Call("q", "Login", SECRET), Call("q", "Repeat"), Call("q", "Refuse")
    harmless = Call("q", "Login", SECRET | {"text": "logged in"})
    for flow in (
        chain(login, repeat, refuse),
        chain(group([login], collect=True), group([refuse], allow_failures=True)),
        chain(harmless, refuse),
    ):
        flow.enqueue(client=site.resque)
    log = site.drain(APP_INCLUDE=APP, VVERBOSE=1).output
    assert "hunter2" not in log
    assert log.count("with {'previous': '[hidden]'}") == 3
    assert "with {'previous': 'logged in'}" in log and "cannot use logged in" in log
    assert sum("hunter2hunter2" in failure["error"] for failure in site.failures()) == 2

    admin = Admin(site.resque)
    failed = list(admin.search.find(Query()))
    assert len(failed) == 3
    assert "hunter2" not in repr([*failed, *(admin.show(job.id) for job in failed)])
    [left_behind] = (job for job in failed if not job.flow)
    site.env["APP_INCLUDE"] = str(APP)
    replayed = site.cli("run", "--failed", left_behind.id, code=1)
    assert "cannot use" in replayed and "hunter2" not in replayed
