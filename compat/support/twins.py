"""The jobs of php/jobs.php and php/bundle.php in Python. This becomes a test's jobs.py."""

import os
import signal
import sys

from samples import mark, wait_at

from pyresque import DontPerform, Job, current_job, hooks, job


@job(r"Compat\Mirror")
class Mirror(Job):
    def perform(self):
        return self.args or None


@job(r"Compat\Sign")
class Sign(Job):
    def perform(self):
        mark(["python", self.args])


@job(r"Compat\Hold")
def hold(progress=None):
    if progress is not None:
        current_job().progress(progress)
    mark("holding")
    wait_at()
    return "released"


@job(r"Compat\Fail")
def throw(message):
    raise Exception(message)


@job(r"Compat\Quit")
def quit_with(code):
    sys.exit(code)


@job(r"Compat\Crash")
def crash():
    os.kill(os.getpid(), signal.SIGKILL)


@job(r"Compat\Ceremony")
class Ceremony(Job):
    def set_up(self):
        self.step("set_up")

    def perform(self):
        self.step("perform")

    def tear_down(self):
        self.step("tear_down")

    def step(self, name):
        mark(f"{name} on {self.queue}")
        if self.args.get("skip") == name:
            raise DontPerform
        if self.args.get("fail") == name:
            raise Exception(f"{name} failed")


@job("BundledJob")
def bundled():
    mark(["python", current_job().attempt - 1])
    raise Exception("again")


def witness(event):
    def listener(*arguments):
        if arguments[-1].class_name == r"Compat\Ceremony":
            mark(event)

    return listener


hooks.before_perform(witness("beforePerform"))
hooks.after_perform(witness("afterPerform"))
hooks.on_failure(witness("onFailure"))
