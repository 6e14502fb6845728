"""Finding the user's installs of php-resque."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.processes import APPS


@dataclass(frozen=True)
class Install:
    autoloader: Path
    bin: Path
    modern: bool  # 1.3.x, as opposed to the 2017 master
    extensions: list[str]  # the shared ones that php-resque uses

    @property
    def php(self) -> list[str]:
        """With no other extensions: each one slows every fork and exit."""
        settings = [f"extension={name}" for name in self.extensions]
        settings += ["display_errors=stderr", "memory_limit=-1"]
        return ["php", "-n", *(f"-d{setting}" for setting in settings)]

    @property
    def producer(self) -> list[str]:
        return [*self.php, "producer.php", str(self.autoloader)]


def installs() -> list[Install]:
    if not shutil.which("php"):
        return []
    paths = filter(None, os.environ.get("PHP_RESQUE_AUTOLOAD", "").split(":"))
    found = [_identify(Path(path).resolve()) for path in paths]
    return [install for install in found if (install.bin / "resque").exists()]  # 1.2 has none


def _identify(autoloader: Path) -> Install:
    command = ["php", "-d", "display_errors=stderr", str(APPS / "identify.php"), str(autoloader)]
    answer = subprocess.run(command, capture_output=True, text=True)
    if answer.returncode:
        raise SystemExit(f"PHP_RESQUE_AUTOLOAD: {autoloader} does not load php-resque.")
    facts = json.loads(answer.stdout)
    return Install(autoloader, Path(facts["bin"]), facts["modern"], facts["extensions"])
