import ast
import re
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "pyresque"
LAYERS = [
    *("version", "timing", "errors", "display", "lifecycle", "wire", "masking", "settings"),
    *("store", "telemetry", "jobs", "config", "process", "php", "app", "client"),
    *("flows", "handlers", "runner", "worker", "scheduler", "integrations", "admin", "checks"),
    *("alerts", "migration", "deferring", "django", "testing", "__init__", "demo", "web", "cli"),
]


def imports():
    """Each part of the package, with each module that it imports."""
    for path in PACKAGE.rglob("*.py"):
        part = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                yield from ((part, f"{node.module}.{alias.name}") for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((part, alias.name) for alias in node.names)


def test_imports_point_one_way():
    for part, module in imports():
        if module.startswith("pyresque."):
            used = module.split(".")[1]
            rank = LAYERS.index(used if used in LAYERS else "__init__")
            assert rank <= LAYERS.index(part), f"{part} imports {module}"


def test_only_the_store_knows_redis():
    for part, module in imports():
        assert part == "store" or module.split(".")[0] not in ("redis", "hiredis", "fakeredis")
        assert part not in ("jobs", "web") or not module.startswith("pyresque.store")
    callers = {
        path.relative_to(PACKAGE).parts[0]
        for path in PACKAGE.rglob("*.py")
        if re.search(r"store\.(call|run|pipeline)\(", path.read_text())
    }
    assert callers == {"store"}


def test_no_key_is_spelt_outside_the_table_of_keys():
    stored_names = r"""["'](queue|job|worker|stat|delayed|pyresque):(?! )|namespace \.\. """
    sources = [*PACKAGE.rglob("*.lua"), *PACKAGE.glob("store/**/*.py")]
    assert [path.name for path in sources if re.search(stored_names, path.read_text())] == [
        "keys.py"
    ]


def test_each_script_declares_the_arguments_that_it_reads():
    scripts = [path for path in PACKAGE.rglob("*.lua") if path.parent.name != "lib"]
    assert scripts
    for path in scripts:
        text = path.read_text()
        header = re.search(r"^-- args:\n((--   .*\n)+)", text, re.MULTILINE)
        declared = re.findall(r"^--   (\w+)", header[1], re.MULTILINE) if header else []
        assert set(re.findall(r"\bargs\.(\w+)", text)) <= set(declared), path
        assert "ARGV" not in text, path
