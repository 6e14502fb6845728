"""Payloads and routing, for the tests of moving jobs between PHP and Python."""

import json

from pyresque.store import routing

WRAPPER = r"ResqueBundle\Resque\Job"


def payload(class_name, value, **fields):
    job = {"class": class_name, "args": [{"value": value}], "id": f"id{value}", **fields}
    return json.dumps(job).encode()


def bundled(class_name, value):
    args = {"value": value, "resque.jobclass": class_name}
    return json.dumps({"class": WRAPPER, "args": [args], "id": f"id{value}"}).encode()


def values(site, queue):
    return [json.loads(raw)["args"][0]["value"] for raw in site.resque.items(queue)]


def route(site, rules, *queues):
    """What `pyresque route` does, without the start of a process."""
    names = [queue.encode() for queue in queues or ["q"]]
    while routing.route(site.resque.store, "test", names, rules)[1]:
        pass
    routing.leave(site.resque.store, "test")


def snapshot(site):
    return {key: site.redis.dump(key) for key in site.redis.scan_iter()}
