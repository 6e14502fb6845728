"""On a real Django project, with SQLite."""

import pytest


@pytest.fixture
def project(site):
    @site.module("settings.py")
    def _():
        INSTALLED_APPS = ["shop"]  # noqa: F841
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db"}}  # noqa: F841
        DEFAULT_AUTO_FIELD = "django.db.models.AutoField"  # noqa: F841

    site.write("shop/__init__.py", "")

    @site.module("shop/models.py")
    def _():
        from django.db import models

        class Order(models.Model):
            name = models.TextField()

    @site.module("shop/jobs.py")
    def _():
        from asgiref.sync import sync_to_async
        from django.db import connection
        from samples import mark
        from shop.models import Order

        from pyresque import job

        @job("Read", queue="q")
        def read(id: int):
            mark(Order.objects.get(id=id).name)
            connection.connection.close()  # as when the database hangs up

        @job("AsyncRead")
        async def read_async(id: int):
            await sync_to_async(read)(id)

    site.env |= {"DJANGO_SETTINGS_MODULE": "settings", "APP_INCLUDE": "pyresque.django.setup"}

    @site.module("checkout.py")
    def _():
        import contextlib

        import django

        django.setup()
        from django.core.management import call_command
        from django.db import transaction
        from shop.jobs import read
        from shop.models import Order

        from pyresque import Resque
        from pyresque.django import on_commit

        call_command("migrate", run_syncdb=True)
        with transaction.atomic(), on_commit():
            read.enqueue(Order.objects.create(name="kept").id)
            with contextlib.suppress(KeyError), transaction.atomic():
                read.enqueue(Order.objects.create(name="rolled back").id)
                raise KeyError
            assert Resque().size("q") == 0

    assert site.start("python", "checkout.py").finish() == 0
    return site


@pytest.mark.parametrize("concurrency", [1, 2])
def test_jobs_are_sent_on_commit_and_each_gets_a_sound_connection(project, concurrency):
    assert project.resque.size("q") == 1
    project.worker(CONCURRENCY=concurrency)
    for name in ("Read", "Read", "Read", "AsyncRead", "AsyncRead"):
        project.reaches(project.push(name, {"id": 1}), 4)
    assert (project.marked(6), project.failures()) == (["kept"] * 6, [])
