"""An app whose pool does not wait half a minute to shrink."""

import samples  # noqa: F401

from pyresque.worker import scaling

scaling.SHRINK_AFTER = 1
