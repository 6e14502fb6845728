"""Rewrites the recordings from the autoloaders in PHP_RESQUE_AUTOLOAD: python -m compat.record"""

import contextlib
import io
import sys
import tempfile
from pathlib import Path

from compat.support import backends, delayed, scenario, snapshots
from compat.support.php import Installation, PhpSide, installations
from pyresque.store.redis.local import LocalRedis
from tests.support.site import Site


def recorders(installation: Installation):
    """Each recording that this php-resque is the source of, by name."""
    found = {f"worker-{installation.version}": scenario.record}
    if installation.version == "1.3.6":
        found["backends"] = backends.record
        if not installation.lacks("bundle"):
            found["scheduler"] = delayed.record
    return found


def record(installation, recorder):
    with LocalRedis() as server, tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), server.address)
        try:
            with contextlib.closing(PhpSide(site, installation)) as php:
                return recorder(php)
        finally:
            with contextlib.redirect_stdout(io.StringIO()):
                site.close()


def main():
    if not installations():
        sys.exit("Set PHP_RESQUE_AUTOLOAD to the vendor/autoload.php of a php-resque.")
    for installation in installations():
        for name, recorder in recorders(installation).items():
            snapshots.save(name, record(installation, recorder))
            print("Recorded", name)


if __name__ == "__main__":
    main()
