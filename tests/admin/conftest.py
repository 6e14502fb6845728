import pytest

from pyresque.admin import Admin


@pytest.fixture
def admin(site):
    return Admin(site.resque)
