import pytest
from typer.testing import CliRunner

from pyresque.admin import Admin
from pyresque.cli.main import app


@pytest.fixture
def admin(site):
    return Admin(site.resque)


@pytest.fixture
def cli(site):
    """Runs a command in this process, which is much quicker than starting it."""

    def run(*words, code=0):
        result = CliRunner().invoke(app, words, env=site.env)
        assert result.exit_code == code, result.output
        return result.output

    return run
