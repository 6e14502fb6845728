"""docs/reference/python.md lists what the package exports, and nothing else."""

import importlib
import re
from pathlib import Path

import pytest

import pyresque

PAGE = (Path(__file__).parents[2] / "docs/reference/python.md").read_text()
SECTIONS = dict(re.findall(r"^## `(.+?)`\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL))
MODULES = ["", ".hooks", ".admin", ".web", ".testing", ".deferring", ".django"]


def exported(name):
    """Without `__all__`, it is what the module defines under a public name."""
    if name == "pyresque.hooks":
        kinds = (pyresque.hooks.Event, pyresque.hooks.Wrappers)
        return {key for key, value in vars(pyresque.hooks).items() if isinstance(value, kinds)}
    module = importlib.import_module(name)
    own = (key for key, value in vars(module).items() if getattr(value, "__module__", "") == name)
    return set(getattr(module, "__all__", (key for key in own if not key.startswith("_"))))


@pytest.mark.parametrize("name", [f"pyresque{module}" for module in MODULES])
def test_a_modules_section_lists_its_public_names(name):
    first_cells = "".join(re.findall(r"^\|(.*?)\|", SECTIONS[name], re.MULTILINE))
    assert set(re.findall(r"`(\w+)`", first_cells)) == exported(name)
