"""Redis behind TLS, with a private authority and client certificates."""

import contextlib
import shutil
import ssl
import subprocess

import pytest

from pyresque import Resque
from pyresque.errors import StoreError
from pyresque.store.redis.local import free_port
from tests.faults.tools import assert_completed_once, assert_serves
from tests.support.versions import needs_redis

pytestmark = [
    needs_redis(6, 0, "TLS"),
    pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make certificates"),
]


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pem")

    def make(name, *extensions, authority=None):
        subprocess.run(
            [
                *("openssl", "req", "-x509", "-nodes", "-days", "2"),
                *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"),
                *("-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem"),
                *(("-CA", f"{authority}.pem", "-CAkey", f"{authority}.key") if authority else ()),
                *(word for extension in extensions for word in ("-addext", extension)),
            ],
            cwd=folder,
            check=True,
            capture_output=True,
        )

    make("ca")  # with no keyUsage, as in Redis's utils/gen-test-certs.sh
    make("intermediate", authority="ca")
    for name, authority in (("server", "intermediate"), ("client", "ca")):
        make(name, "basicConstraints=CA:FALSE", "subjectAltName=IP:127.0.0.1", authority=authority)
    with (folder / "server.pem").open("a") as chain:
        chain.write((folder / "intermediate.pem").read_text())
    return folder


@pytest.fixture
def site(start_redis, site_on, pem):
    port = free_port()
    try:
        server = start_redis(
            *("--tls-port", str(port), "--tls-ca-cert-file", f"{pem}/ca.pem"),
            *("--tls-cert-file", f"{pem}/server.pem", "--tls-key-file", f"{pem}/server.key"),
        )
    except RuntimeError as error:
        if "Bad directive" not in str(error):
            raise
        pytest.skip("needs a Redis that was built with TLS")
    files = f"ca={pem}/ca.pem&cert={pem}/client.pem&key={pem}/client.key"
    return site_on(server, f"rediss://127.0.0.1:{port}?{files}")


@pytest.mark.usefixtures("both_modes")
def test_client_scheduler_and_worker_work_over_tls_and_connect_again(site):
    site.worker(SCHEDULER=1, MAX_JOBS=2)
    with contextlib.closing(Resque(site.env["REDIS_BACKEND"])) as resque:
        token = resque.enqueue_in(0.01, "q", "Wait", track=True)
        site.marked(1)
        site.redis.client_kill_filter(_type="normal")
        site.open_gate()
        assert_completed_once(site, token)
        assert resque.wait(token) == "waiting"
    assert site.reaches(site.push("Mark", {"value": "." * 100_000}), 4) == "." * 100_000
    assert_serves(site)


@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("ca.pem", "client.pem", "is not trusted"),
        ("127.0.0.1", "localhost", "is not trusted"),
        ("client.key", "missing.key", "key= names in REDIS_BACKEND cannot be read"),
    ],
)
def test_a_wrong_certificate_setting_is_an_error_at_start(site, right, wrong, said):
    worker = site.worker(REDIS_BACKEND=site.env["REDIS_BACKEND"].replace(right, wrong))
    assert worker.finish() == 2
    assert said in worker.output


@pytest.mark.parametrize("authority", ["ca.pem", "intermediate.pem"])
@pytest.mark.parametrize(
    "flags", [0, ssl.VERIFY_X509_STRICT | ssl.VERIFY_X509_PARTIAL_CHAIN], ids=["3.11", "3.13"]
)
def test_an_authority_is_trusted_whatever_pythons_defaults(
    site, pem, monkeypatch, authority, flags
):
    def with_flags(create=ssl.create_default_context):
        context = create()
        context.verify_flags = flags
        return context

    monkeypatch.setattr(ssl, "create_default_context", with_flags)
    copy = shutil.copy(pem / authority, site.folder)  # redis-py keeps a context for each file
    backend = site.env["REDIS_BACKEND"].replace(f"{pem}/ca.pem", copy)
    with contextlib.closing(Resque(backend)) as resque:
        assert resque.enqueue("q", "Mark")


def test_a_client_without_a_certificate_enqueues_nothing(site):
    with pytest.raises(StoreError):
        Resque(site.env["REDIS_BACKEND"].partition("&")[0]).enqueue("q", "Mark")
    assert site.keys() == []
