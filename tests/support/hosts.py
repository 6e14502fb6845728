"""A second host: namespaces with their own name, network and pids, joined to ours by a veth."""

import contextlib
import ipaddress
import json
import os
import secrets
import shutil
import subprocess

import psutil
import pytest

from tests.support.versions import server_version
from tests.support.waiting import eventually

NAME = "second-host"

_FOR_TESTS = ipaddress.ip_network("198.18.0.0/15")
_UNSHARE = ("unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc", "--kill-child")
_BOOT = f"echo {NAME} > /proc/sys/kernel/hostname && echo up && exec sleep infinity"


class Host:
    def __init__(self, site):
        """From now on the site's Redis also listens on our end of the veth."""
        self._site = site
        self._link = f"pyresque{secrets.token_hex(3)}"
        self._machine = site.start(*_UNSHARE, "sh", "-c", _BOOT)
        self._machine.said("up")
        [self._init] = self._machine.children()
        self._enter = ("nsenter", f"--target={self._init}", "--net", "--uts", "--pid", "--mount")

        ours, theirs = _free_subnet().hosts()
        _ip(f"link add {self._link} type veth peer name eth0 netns {self._init}")
        _ip(f"address add {ours}/30 dev {self._link}")
        _ip(f"link set {self._link} up")
        _ip(f"address add {theirs}/30 dev eth0", self._enter)
        _ip("link set eth0 up", self._enter)
        site.redis.config_set("protected-mode", "no")
        site.redis.config_set("bind", f"127.0.0.1 {ours}")
        self._backend = f"{ours}:{site.server.port}"

    def start(self, program, *arguments, **env):
        """As `Site.start`, but on this host."""
        argv = (*self._enter, f"--wd={self._site.folder}", self._site.path_of(program), *arguments)
        return self._site.start(*map(str, argv), REDIS_BACKEND=self._backend, **env)

    def cli(self, *words, code=0):
        command = self.start("pyresque", *words)
        assert command.finish() == code
        return command.output

    def power_off(self):
        """Every process ends at once, and the veth goes with the last of them."""
        if self._machine.poll() is None:
            psutil.Process(self._init).kill()
            self._machine.wait()
            eventually(lambda: self._link not in psutil.net_if_addrs())


@contextlib.contextmanager
def second_host(site):
    if not (site.server and all(map(shutil.which, ("ip", "unshare", "nsenter")))):
        pytest.skip("needs a local redis-server, ip, unshare and nsenter")
    probe = [*_UNSHARE, "sh", "-c", "echo x > /proc/sys/kernel/hostname && ip link add type veth"]
    if os.geteuid() or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs the right to make namespaces and a veth")
    if server_version() < (6, 2):
        pytest.skip("needs Redis 6.2 for a change of its addresses")
    host = Host(site)
    yield host
    host.power_off()


def _free_subnet():
    """One that shadows no route of this machine."""
    routes = json.loads(subprocess.check_output(["ip", "-4", "-json", "route"]) or "[]")
    used = [ipaddress.ip_network(route["dst"]) for route in routes if route["dst"] != "default"]
    for _ in range(10):
        first = _FOR_TESTS[4 * secrets.randbelow(_FOR_TESTS.num_addresses // 4)]
        if not any(map((subnet := ipaddress.ip_network((first, 30))).overlaps, used)):
            return subnet
    pytest.skip(f"needs a machine that does not use {_FOR_TESTS}")


def _ip(words, prefix=()):
    subprocess.run([*prefix, "ip", *words.split()], check=True)
