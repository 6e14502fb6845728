import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Inbox(ThreadingHTTPServer):
    """A service on loopback that takes Apprise's `json://`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"json://user:hunter2-pass@127.0.0.1:{self.server_port}/hook/s3cret-path"
        self.messages, self.tries, self.status = [], 0, 200
        self.answers = threading.Event()
        self.answers.set()

    def take(self):
        """The messages since the last call, each as its type and its text."""
        taken, self.messages = self.messages, []
        return [f"{message['type']}: {message['message']}" for message in taken]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        inbox = self.server
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        inbox.tries += 1
        if not inbox.answers.is_set():
            inbox.answers.wait()
            return
        if inbox.status == 200:
            inbox.messages.append(message)
        self.send_response(inbox.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def new_inbox():
    inboxes = []

    def start():
        inboxes.append(inbox := Inbox())
        threading.Thread(target=inbox.serve_forever, args=(0.02,), daemon=True).start()
        return inbox

    yield start
    for inbox in inboxes:
        inbox.answers.set()
        inbox.shutdown()
        inbox.server_close()


@pytest.fixture
def inbox(new_inbox):
    return new_inbox()
