"""`APP_INCLUDE=pyresque.django.setup` sets Django up and imports each installed app's `jobs`."""

import django
from django.utils.module_loading import autodiscover_modules

from pyresque.django import databases

databases.check_health_by_default()
databases.add_hooks()
django.setup()
autodiscover_modules("jobs")
databases.close_everything()
