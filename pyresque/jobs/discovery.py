"""Finding the app's jobs at start-up. A payload never causes an import."""

import importlib
import importlib.metadata
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import filterfalse
from pathlib import Path
from types import ModuleType

from pyresque.errors import ConfigurationError
from pyresque.jobs.registry import registry


def load(app_include: Sequence[str]) -> None:
    """Import what `APP_INCLUDE` names, else `jobs.py` or `jobs/`, and the installed plugins."""
    _make_importable(Path.cwd())
    for name in filterfalse(is_php, app_include):
        _attempt(f"APP_INCLUDE ({name})", partial(_include, name))
    if not app_include:
        for name in ("jobs.py", "jobs"):
            if Path(name).is_file() or any(Path(name).glob("**/*.py")):
                _attempt(f"{name} (the default APP_INCLUDE)", partial(_include, name))
                break
    for plugin in importlib.metadata.entry_points(group="pyresque.jobs"):
        _attempt(f"The pyresque.jobs entry point {plugin.name}", plugin.load)
    for definition in registry:
        definition.check()


def is_php(name: str) -> bool:
    return name.lower().endswith(".php")


def _attempt(what: str, step: Callable[[], object]) -> None:
    try:
        step()
    except ConfigurationError as error:
        raise ConfigurationError(f"{what}: {error}") from None
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.name == "<module>"]
        where = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        raise ConfigurationError(
            f"{what} failed to import{where} ({reason}). Mend that, or name another file or module."
        ) from error


def _include(name: str) -> None:
    path = Path(name).expanduser()
    if path.is_dir() or path.is_file():
        _include_path(path.resolve())
    elif path.suffix == ".py" or "/" in name:
        raise ConfigurationError("there is no such file. Give its path, or a module's name.")
    else:
        list(import_tree(name))


def _include_path(path: Path) -> None:
    """Import under the name that the app's own imports would use, or it would load twice."""
    root = path.parent
    while (root / "__init__.py").exists():
        root = root.parent
    parts = path.with_name(path.name.removesuffix(".py")).relative_to(root).parts
    if (path.is_file() and path.suffix != ".py") or any("." in part for part in parts):
        raise ConfigurationError("a Python file's name must end in .py and have no other dot.")
    _make_importable(root)
    for module in import_tree(".".join(parts).removesuffix(".__init__")):
        location = Path(module.__file__ or "").resolve() if hasattr(module, "__file__") else None
        if path.is_file() and location != path and not hasattr(module, "__path__"):
            raise ConfigurationError(
                f"the module name {module.__name__} is taken. Rename the file."
            )


def import_tree(name: str) -> Iterator[ModuleType]:
    module = importlib.import_module(name)
    yield module
    for folder in getattr(module, "__path__", ()):
        children = {found.name for found in pkgutil.iter_modules([folder])}
        children |= {file.parent.name for file in Path(folder).glob("*/*.py")}  # no __init__.py
        for child in sorted(children):
            if child.isidentifier() and not child.startswith("__"):
                yield from import_tree(f"{name}.{child}")


def _make_importable(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
