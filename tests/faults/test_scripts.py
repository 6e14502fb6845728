from pathlib import Path

from pyresque.store.redis.scripts import Script

FOLDER = Path(__file__).parents[2] / "pyresque" / "store" / "lua"


def test_redis_accepts_every_script(site):
    """Lua limits the locals of a function, and each one that a script takes from `lib/` counts."""
    paths = [path for path in FOLDER.glob("*/*.lua") if path.parent.name != "lib"]
    assert paths
    for path in paths:
        script = Script(f"{path.parent.name}/{path.stem}")
        assert site.redis.script_load(script.source) == script.sha.decode(), path
