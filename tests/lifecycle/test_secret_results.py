"""A complete job has no arguments any more, by which its result could be masked."""

from pathlib import Path

from pyresque.admin import Admin
from pyresque.store import statuses

APP = Path(__file__).with_name("secret_results_app.py")
SECRET = {"password": "hunter2hunter2"}


def test_a_result_that_repeats_a_secret_reaches_php_but_no_operator(site):
    names = ("Login", "ManyLogins", "CalmLogin", "CalmLogin", "LoginFlow")
    tokens = [site.push(name, SECRET) for name in names]
    tokens.append(site.push("Login", ["hunter2hunter2"]))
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
