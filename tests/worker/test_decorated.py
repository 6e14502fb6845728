"""Jobs whose function is wrapped by a decorator of the app's."""

import pytest

from pyresque import job, register_service


@pytest.mark.parametrize("concurrency", [1, 4])
def test_a_decorator_may_change_the_parameters_or_answer_for_an_async_def(site, concurrency):
    @site.jobs
    def _():
        from functools import wraps

        def passing_on(function):
            return wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))

        def with_database(function):
            return wraps(function)(lambda order, dry=False: function(dry or "db", order))

        def unless_zero(function):
            return wraps(function)(lambda **kw: function(**kw) if kw["order"] else "skipped")

        @job("Save")
        @passing_on
        @with_database
        def save(database, order: int):
            return [database, order]

        @job("Guarded")
        @unless_zero
        async def guarded(order: int):
            return order

        @job("Cached", batch=2)
        @lambda function: wraps(function)(lambda items: ["cached"])
        async def cached(items: list[int]): ...

        class Service:
            @passing_on
            def double(self, order: int):
                return 2 * order

        register_service("Service", Service)

    expected = [
        (site.push("Save", {"order": "7"}), ["db", 7]),
        (site.push("Save", {"order": 7, "dry": True}), [True, 7]),
        (site.push("Guarded", {"order": "7"}), 7),
        (site.push("Guarded", {"order": "0"}), "skipped"),
        (site.push("Cached", [7]), "cached"),
        (site.push("Service::double", {"order": "7"}), 14),
    ]
    site.drain(CONCURRENCY=concurrency)
    assert [site.status(token)["result"] for token, _ in expected] == [one for _, one in expected]
