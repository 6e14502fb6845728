"""The docs' samples run and pass mypy, and their links lead somewhere."""

import dataclasses
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pyresque import config
from pyresque.settings import Settings

ROOT = Path(__file__).parents[2]
FOLDERS = (".", "compat", "docs", "docs/contributing", "docs/how-to", "docs/reference", "examples")
PAGES = sorted(page for folder in FOLDERS for page in (ROOT / folder).glob("*.md"))


# A page's samples make one module. Whatever they enqueue must then run without an error.
def run_page():
    import runpy

    from pyresque.client.waiting import Waiter
    from pyresque.jobs.registry import registry
    from pyresque.testing import Sandbox

    def drain_and_look(waiter, look=Waiter.look):
        sandbox.drain()
        return look(waiter)

    Waiter.look = drain_and_look
    with Sandbox() as sandbox:
        page = runpy.run_path("page.py")
        for definition in registry:
            definition.check()
        sandbox.drain()
    for name, test in page.items():
        if name.startswith("test_"):
            with Sandbox() as sandbox:
                test(sandbox)


def samples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    pages = [page for page in PAGES if samples(page, language)]
    return pytest.mark.parametrize("page", pages, ids=[str(p.relative_to(ROOT)) for p in pages])


@pages_with("python")
def test_python_samples_run(site, page):
    site.write("page.py", "\n".join(samples(page, "python")))
    site.env |= {"WEB_TOKEN": "secret", "OTEL_SDK_DISABLED": "true", "SENTRY_DSN": None}
    assert site.script(site.write("run.py", run_page)).finish() == 0


def test_python_samples_pass_strict_mypy(tmp_path):
    """In one run, as each takes seconds. An error has the line number that it has in its page."""
    for page in PAGES:
        text, module = page.read_text(), ""
        for sample in samples(page, "python"):
            line = text.count("\n", 0, text.index(f"```python\n{sample}")) + 1
            module += "\n" * (line - module.count("\n")) + sample
        name = re.sub(r"\W", "_", str(page.relative_to(ROOT)))
        (tmp_path / f"{name}.py").write_text(module)
    mypy = [sys.executable, "-m", "mypy", "--strict", tmp_path, ROOT / "tests/release/typed_app.py"]
    run = subprocess.run(mypy, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@pages_with("toml")
def test_configuration_samples_load(tmp_path, page):
    for sample in samples(page, "toml"):
        (tmp_path / "sample.toml").write_text(sample)
        loaded = config.load(str(tmp_path / "sample.toml"))
        assert loaded != config.Config(path=loaded.path)


@pytest.mark.skipif(not shutil.which("php"), reason="needs php")
@pages_with("php")
def test_php_samples_parse(page):
    for sample in samples(page, "php"):
        source = sample if sample.startswith("<?php") else f"<?php\n{sample}"
        assert subprocess.run(["php", "-l"], input=source.encode()).returncode == 0


def test_links_lead_to_files_and_headings():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {file}#{anchor}"


def test_the_manuals_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / file for file in re.findall(r"\]\((.*?)\)", index.read_text())}
    assert listed == set(ROOT.glob("docs/**/*.md")) - {index}


def test_every_setting_is_documented():
    page = (ROOT / "docs/reference/settings.md").read_text()
    assert [f.name for f in dataclasses.fields(Settings) if f"`{f.name.upper()}`" not in page] == []
