from pyresque import current_job, subscribe
from tests.support.marks import mark


def test_each_subscriber_is_a_job_of_its_own_whoever_emits(site):
    @site.jobs
    def _():
        @subscribe("order.paid", queue="mail")
        def receipt(id: int):
            mark(["receipt", id, current_job().queue])

        @subscribe("order.paid", retry=[0])
        async def ship(id: int):
            mark(["ship", id, current_job().queue])
            assert id == 7

    emitting = site.start("python", "-c", "from pyresque import emit; emit('order.paid', id=7)")
    assert emitting.finish() == 0
    site.push("order.paid", {"id": "8"})
    site.drain(QUEUE="*")
    assert sorted(site.marks()) == [
        *(["receipt", 7, "mail"], ["receipt", 8, "mail"]),
        *(["ship", 7, "default"], ["ship", 8, "q"], ["ship", 8, "q"]),
    ]
    assert [failure["payload"]["class"] for failure in site.failures()] == ["order.paid::ship"]


def test_a_subscriber_may_have_a_unique_key_which_fails_no_other_if_it_does_not_fit(site):
    @site.jobs
    def _():
        @subscribe("priced", queue="later", unique=True, unique_key="{id}")
        def store(id: int, cents: int):
            mark(["store", cents])

        @subscribe("priced", queue="later")
        def audit(cents: int):
            mark(["audit", cents])

    for args in ({"id": 1, "cents": 10}, {"id": 1, "cents": 20}, {"cents": 30}):
        site.push("priced", args)
    site.drain()
    site.drain(QUEUE="later")
    assert site.marks() == [["store", 20], ["audit", 10], ["audit", 20], ["audit", 30]]
    assert [one["exception"] for one in site.failures()] == ["pyresque.ArgumentError"]
