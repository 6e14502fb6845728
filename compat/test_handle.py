"""The tests of `Pyresque\\Job`, on real php-resque, with and without the redis extension."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.handle.conftest import app, start_app, stubs  # noqa: F401
from tests.handle.test_handle import *  # noqa: F403


@pytest.fixture(params=["extension", "plain Credis"])
def library(request, installation, tmp_path):
    if reason := installation.lacks("handle"):
        pytest.skip(reason)
    folder = tmp_path / "ini"
    folder.mkdir()
    files = subprocess.check_output(["php", "-r", "echo php_ini_scanned_files();"], text=True)
    if request.param == "extension" and "redis" not in files:
        pytest.skip("needs PHP's redis extension")
    for file in map(Path, map(str.strip, files.split(","))):
        if request.param == "extension" or "redis" not in file.name:
            shutil.copy(file, folder)
    return {"PHP_RESQUE_AUTOLOAD": installation.autoload, "PHP_INI_SCAN_DIR": str(folder)}
