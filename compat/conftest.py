"""A test that takes `php` runs once for each autoloader in PHP_RESQUE_AUTOLOAD."""

import pytest

from compat.support.php import TWINS, PhpSide, installations

ABSENT = "needs php-resque's vendor/autoload.php in PHP_RESQUE_AUTOLOAD"


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(feature): skip a php-resque that lacks the feature")


@pytest.fixture(
    params=installations() or [pytest.param(None, marks=pytest.mark.skip(reason=ABSENT))],
    ids=lambda found: found.version if found else "live",
)
def installation(request):
    for mark in request.node.iter_markers("needs"):
        if reason := request.param.lacks(*mark.args):
            pytest.skip(reason)
    return request.param


@pytest.fixture
def site(site):
    """With the Python twins of the PHP sample jobs."""
    site.jobs(TWINS.read_text())
    return site


@pytest.fixture
def php(installation, site):
    side = PhpSide(site, installation)
    yield side
    side.close()
