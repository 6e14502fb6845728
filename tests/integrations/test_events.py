def test_each_subscriber_is_a_job_of_its_own_whoever_emits(site):
    site.jobs("""
        @subscribe("order.paid", queue="mail")
        def receipt(id: int): mark(["receipt", id, current_job().queue])

        @subscribe("order.paid", retry=[0])
        async def ship(id: int):
            mark(["ship", id, current_job().queue])
            assert id == 7
    """)
    emitting = site.start("python", "-c", "from pyresque import emit; emit('order.paid', id=7)")
    assert emitting.finish() == 0
    site.push("order.paid", {"id": "8"})
    site.drain(QUEUE="*")
    assert sorted(site.marks()) == [
        *(["receipt", 7, "mail"], ["receipt", 8, "mail"]),
        *(["ship", 7, "default"], ["ship", 8, "q"], ["ship", 8, "q"]),
    ]
    assert [failure["payload"]["class"] for failure in site.failures()] == ["order.paid::ship"]
