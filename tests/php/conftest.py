"""A test that takes `app` runs on the stand-in, and on each php-resque in PHP_RESQUE_AUTOLOAD."""

import shutil

import pytest

from compat.support.php import installations
from tests.support import php_app

LIBRARIES = {"stand-in": php_app.STAND_IN} | {
    found.version: found.autoload for found in installations() if found.version != "1.2"
}


@pytest.fixture
def site(site):
    if not shutil.which("php"):
        pytest.skip("needs php")
    php_app.install(site, php_app.STAND_IN)
    return site


@pytest.fixture(params=LIBRARIES)
def app(request, site):
    """The version of the site's php-resque."""
    php_app.install(site, LIBRARIES[request.param])
    return request.param
