from pathlib import Path

from pyresque.admin import Admin


def test_a_middleware_turns_an_exception_of_php_into_a_hold_on_its_class(site):
    for name in (r"App\Throws", r"\app\throws", r"App\Throws", r"App\Echoes"):
        site.push(name)
    site.drain(APP_INCLUDE=f"app.php,{Path(__file__).with_name('hold_when_declined.py')}")
    [held] = Admin(site.resque).blocked_keys()
    assert (held.key, held.jobs) == (r"hold:App\Throws", 3)
    assert (site.stat("processed"), site.failures()) == (2, [])
