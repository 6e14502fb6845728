"""PHP prints the start of each text argument in a traceback, unless its php.ini says not to."""

import json
import shutil

import pytest

from tests.support.records import failure_record

pytestmark = pytest.mark.skipif(not shutil.which("php"), reason="needs php")

PASSWORDS = ["Zebra-quartz-16c", "Zebra", "Zebra'\\quartz/and-more", "Zébra-\n€-quartz-and-more"]
PROGRAM = """<?php
    function login($user, $password) { throw new Exception('Refused'); }
    foreach (json_decode($argv[1]) as $password) {
        try {
            login('ann', $password);
        } catch (Exception $error) {
            echo json_encode(explode("\\n", $error->getTraceAsString())), "\\n";
        }
    }
"""


@pytest.mark.parametrize(
    "ini",
    [
        None,
        "zend.exception_ignore_args = On",
        "zend.exception_string_param_max_len = 8",
        "zend.exception_string_param_max_len = 1000",
    ],
)
def test_no_part_of_a_secret_is_shown(site, admin, ini):
    options = ("-c", site.write("php.ini", ini)) if ini else ("-n",)
    php = site.start("php", *options, site.write("job.php", PROGRAM), json.dumps(PASSWORDS))
    assert php.finish() == 0
    for password, line in zip(PASSWORDS, php.output.splitlines(), strict=True):
        payload = {"class": "Login", "args": [{"user": "ann", "password": password}], "id": "a"}
        record = failure_record("a", payload=payload, backtrace=json.loads(line))
        site.redis.rpush("resque:failed", record)
        has_arguments = "ignore_args" not in (ini or "")
        assert ("'Z" in admin.revealing().show("a").backtrace[0]) == has_arguments
        call = admin.show("a").backtrace[0].partition(": ")[2]
        masked = ("login('ann', '[hidden]')", "login('ann', '[hidden]...')")
        assert call in masked if has_arguments else call == "login()"
