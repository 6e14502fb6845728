"""An HTTP client that adds nothing by itself, and records to look at."""

import contextlib
import html
import http.client
import json
import re
import time

from starlette.applications import Starlette
from starlette.routing import Mount

from pyresque import job
from tests.support.waiting import PATIENCE

TOKEN = "correct-horse"
MARKUP = """"'><img src=x class=planted onerror=alert(1)></pre></title>{{7*7}}"""
PHONE = {"viewport": {"width": 375, "height": 700}, "is_mobile": True, "has_touch": True}
PAGES = ["/", "/queues", "/queue?name=q", "/workers", "/failed", "/delayed", "/recurring"]
PAGES += ["/classes", "/job", "/job?id=1", "/flows", "/history", "/search?state=queued"]


class Client:
    def __init__(self, port, root=""):
        self.port, self.root = port, root
        self.address = f"http://127.0.0.1:{port}{root}"

    def send(self, method, path, body=None, token=TOKEN, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if token is not None:
            headers["Authorization"] = f"Bearer {token}"
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        with contextlib.closing(connection):
            connection.request(method, self.root + path, body, headers)
            reply = connection.getresponse()
            reply.text = reply.read().decode()
        is_json = reply.headers.get_content_type() == "application/json"
        reply.json = json.loads(reply.text) if is_json else None
        return reply

    def get(self, path, **options):
        return self.send("GET", path, **options)

    def post(self, path, body=None, **options):
        return self.send("POST", path, body, **options)

    def enqueue(self, **fields):
        return self.post("/api/jobs", json.dumps({"queue": "q", "class": "Mark", **fields}))

    def log_in(self):
        """Returns the session, as a Cookie header."""
        reply = self.post("/login", f"token={TOKEN}", token=None)
        return reply.headers["Set-Cookie"].partition(";")[0]

    def button(self, path, label):
        """Where the page's first button with this label posts to."""
        form = rf'action="([^"]*)"[^>]*>\s*<button[^>]*>{label}</button>'
        return html.unescape(re.search(form, self.get(path).text)[1]).removeprefix(self.root)

    def press(self, path, label):
        return self.post(self.button(path, label))

    def crawl(self):
        """Every page that links lead to, by its path."""
        replies, paths = {}, list(PAGES)
        for path in paths:
            if path not in replies:
                replies[path] = self.get(path)
                links = re.findall(r'<a [^>]*href="(/[^"#]*)', replies[path].text)
                paths += (re.sub("&back=.*", "", html.unescape(link)) for link in links)
        return replies


def mounted(app, path="/admin/jobs"):
    return Starlette(routes=[Mount(path, app)]), path


def started(site, *options, **env):
    command = site.start("pyresque", "web", "--port", "0", *options, **env)
    command.said("http://127.0.0.1:")
    return command, Client(int(re.search(r"127.0.0.1:(\d+)", command.output)[1]))


def fail(site, job_id="1", class_name="Mail", **fields):
    payload = {"class": class_name, "args": [{"to": job_id}], "id": job_id}
    record = {"failed_at": "2026-01-02T04:21:29+00:00", "payload": payload, "queue": "q"}
    record |= {"exception": "RuntimeException", "error": "boom", "backtrace": ["#0 {main}"]}
    site.redis.rpush("resque:failed", json.dumps(record | {"worker": "web1:7:q"} | fields))


def failed_ids(site):
    return [failure["payload"]["id"] for failure in site.failures()]


def php_worker(site, worker, shown, started="Thu Dec 31 04:21:26 UTC 2020"):
    site.redis.sadd("resque:workers", worker)
    site.redis.mset({f"resque:worker:{worker}": shown, f"resque:worker:{worker}:started": started})


def plant_markup(site):
    """In every field that any page shows."""
    markup, name = MARKUP, json.dumps(MARKUP)

    @site.jobs
    def _():
        @job(markup)
        def planted(value):
            return value

    site.push(MARKUP, {"value": MARKUP}, queue=MARKUP, id=MARKUP)
    site.drain(QUEUE="*")
    payload = {"class": MARKUP, "args": [{MARKUP: MARKUP}], "id": MARKUP}
    site.push_raw(json.dumps(payload), MARKUP, queue=MARKUP)
    texts = dict.fromkeys(("queue", "exception", "error", "worker", "failed_at"), MARKUP)
    fail(site, payload=payload, backtrace=[MARKUP], **texts)
    shown = json.dumps({"queue": MARKUP, "run_at": MARKUP, "payload": payload})
    php_worker(site, f"{MARKUP}:1:{MARKUP}", shown, MARKUP)
    site.resque.enqueue_at(time.time() + 3600, MARKUP, MARKUP, {MARKUP: MARKUP})
    entry = f"[cron.{name}]\nclass = {name}\nqueue = {name}\ncron = '@yearly'\nargs = [{name}]"
    site.write("pyresque.toml", entry)
    site.scheduler()
