import base64
import copy
import json
from urllib.parse import quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyresque import config
from pyresque.errors import ConfigurationError
from pyresque.masking import MASK, REVEALING, Masker

masker = Masker()

SECRET = """
password PASSWORD PaSsWoRd user[password] dbpassword password2 password_confirmation passwd pwd
db_pass smtpPass passphrase token _token accessToken ACCESS-TOKEN refreshtoken device_tokens key
keys api_key apiKey APIKey APIKEY X-Api-Key stripe_key stripekey private.key api_key_live secret
client_secret AWS_SECRET_ACCESS_KEY credentials Authorization auth cookie session_id PHPSESSID jwt
otp pin cvv card_number password_reset_url otp_code cc_number ccNum authHeader cookie_header pinCode
verification_code
"""
HARMLESS = """
user_id email keyword keywords keyboard monkey turkey author author_id passenger passport compass
bypass secretary tokenizer max_tokens inputTokens token_count token_type token_id
password_changed_at secret_name cache_key sortKey idempotency_key s3_key public_key shipping
pinned class_name traceparent 0 cc status_code zip_code order_number acc_no header
"""


def masked_by(value, arguments):
    return masker.hiding(masker.secrets_in(arguments))(value)


@pytest.mark.parametrize("name", SECRET.split())
def test_a_secret_is_hidden_at_any_depth(name):
    args = {"id": 7, "rows": [{"user": {name: "hunter2"}}], name: {"a": [1]}}
    before = copy.deepcopy(args)
    assert masker.value(args) == {"id": 7, "rows": [{"user": {name: MASK}}], name: MASK}
    assert args == before
    assert REVEALING.value(args) == before


def test_harmless_names_and_empty_secrets_are_shown():
    args = dict.fromkeys(HARMLESS.split(), "x") | {
        "password": "",
        "token": None,
        "has_password": True,
    }
    assert masker.value(args) == args


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("https://a.test/?id=1&api_key=hunter2&b=2", "https://a.test/?id=1&api_key=*&b=2"),
        ("user%5Bpassword%5D=hunter2&b=2", "user%5Bpassword%5D=*&b=2"),
        ("mysql://app:hun@ter2@db:3306/shop", "mysql://app:*@db:3306/shop"),
        ('{"token": "hun\\"ter2", "id": 1}', '{"token": "*", "id": 1}'),
        ('{"keys":["a]",{"b":1}],"id":1}', '{"keys":*,"id":1}'),
        ("{'pin': 1234, 'token': None}", "{'pin': *, 'token': None}"),
        ('a:1:{s:8:"password";s:7:"hunter2";}', 'a:1:{s:8:"password";s:7:"*";}'),
        ("Authorization: Bearer hunter2\nAccept: a", "Authorization: *\nAccept: a"),
        ("mysql --password=hunter2 --token abc -v", "mysql --password=* --token * -v"),
        ("tool --token --verbose", None),
        ("user=u password=hunter2 host=db", "user=u password=* host=db"),
        ("login(user='u', password='a b')", "login(user='u', password='*')"),
        ("user: u\n  password: hunter2\nport: 1", "user: u\n  password: *\nport: 1"),
        ("refused Password: hunter2", "refused Password: *"),
        ("Invalid token: eyJhbGci.x", "Invalid token: *"),
        ("git clone https://ghp_abc@host/a", "git clone https://*@host/a"),
        ("https://ghp_abc:x-oauth-basic@host/a@b", "https://*:x-oauth-basic@host/a@b"),
        ("as u ApiKey=abc AccessToken: def", "as u ApiKey=* AccessToken: *"),
        ("f(password=None, pin=Trueblue)", "f(password=None, pin=*"),
        ("jwt.InvalidToken: Not enough segments", None),
        ("botocore.NoCredentialsError: Unable to locate", None),
        ("if password == other: ssh://git@host", None),
        ("Invalid token: expired, in sorted(rows, key=len)", None),
    ],
)
def test_a_secret_that_is_named_inside_a_text_is_hidden(text, masked):
    assert masker.value({"body": text}) == {"body": (masked or text).replace("*", MASK)}


def test_a_pair_of_name_and_value_is_hidden_by_that_name():
    fields = [{"name": "password", "value": "hunter2"}, {"name": "city", "value": "Oslo"}]
    assert [field["value"] for field in masker.value(fields)] == [MASK, "Oslo"]


@pytest.mark.parametrize("spell", [str, repr, json.dumps, quote_plus, lambda s: repr(s.encode())])
def test_an_error_that_repeats_a_secret_is_masked(spell):
    args = {"user": "ada", "login": {"password": "hun'ter\\2 é/\""}}
    for source in (args, json.dumps({"args": [args]}).encode()):
        masked = masked_by(f"ada cannot use {spell(args['login']['password'])}!", source)
        assert masked.startswith("ada cannot use ") and MASK in masked
        assert "hun" not in masked and "ter" not in masked


@pytest.mark.parametrize("shown", ["'correct-horse-b...'", "'corr…", "'corre... and more...'"])
def test_the_start_of_a_secret_that_was_cut_short_is_hidden(shown):
    masked = masked_by(f"Loading... login('ada', {shown})", {"password": "correct-horse-battery"})
    assert masked.startswith(f"Loading... login('ada', '{MASK}") and "corr" not in masked


def test_a_short_secret_does_not_eat_the_rest_of_an_error():
    masked = masked_by("line 1: '1' and 123 are not 41234", {"key": 1, "cvv": "123"})
    assert masked == f"line 1: '{MASK}' and {MASK} are not 41234"


def test_thousands_of_secrets_are_found_among_thousands_of_texts():
    args = {"tokens": [f"token-{n}-" for n in range(20_000)], "pin": 1234}
    texts = [f"{token} or 1234, not 12345" for token in args["tokens"]]
    assert set(masked_by(texts, args)) == {f"{MASK} or {MASK}, not 12345"}


def test_a_secret_of_many_lines_is_hidden_in_a_backtrace():
    lines = ["ValueError: first-line", "second-line"]
    args = {"private_key": "first-line\nsecond-line"}
    assert masked_by(lines, args) == [f"ValueError: {MASK}", MASK]


def test_a_payload_is_masked_wherever_it_is_cut_off():
    inner = json.dumps({"token": 'Z"Z\\', "n": 1})
    raw = json.dumps({"class": "A", "args": [{"body": inner, "keys": ["Z", "Z"], "pwd": "ZZ"}]})
    for length in range(len(raw) + 1):
        assert "Z" not in masker.value(raw[:length])
    assert masker.value(raw[:-1]).count(MASK) == 3
    assert REVEALING.value(raw) == raw


def test_the_copy_of_a_damaged_payload_is_hidden_only_if_it_holds_a_secret():
    plain, secret = (base64.b64encode(raw).decode() for raw in (b'{"id":"a', b'{"token":"a'))
    masked = masker.value([{"raw_base64": plain}, {"raw_base64": secret}])
    assert masked == [{"raw_base64": plain}, {"raw_base64": MASK}]


def test_the_deepest_payload_and_a_cycle_are_masked():
    assert "hunter2" not in str(
        masker.value(json.loads("[" * 500 + '{"token":"hunter2"}' + "]" * 500))
    )
    args = {"token": "hunter2"}
    args["self"] = args
    assert masked_by("hunter2", args) == MASK


@given(st.text(alphabet="\\\"':{}[]=&?@/ ,pin1"))
def test_any_text_can_be_masked_and_only_by_the_mask(text):
    masked = masker.value(text)
    assert masked == text or MASK in masked


def masker_of(tmp_path, text):
    (path := tmp_path / "pyresque.toml").write_text(text)
    return config.load(str(path)).masker


@pytest.mark.parametrize("names", ['["IBAN", " date of birth "]', '"iban, dateOfBirth"'])
def test_the_file_adds_and_exempts_names(tmp_path, names):
    ours = masker_of(tmp_path, f'[Mask]\nNames = {names}\nshow = ["Key"]')
    args = dict.fromkeys(["payerIban", "DATE_OF_BIRTH", "api_key", "taliban", "key"], "x")
    assert list(ours.value(args).values()) == [MASK, MASK, MASK, "x", "x"]


@pytest.mark.parametrize("line", ['names = ["*"]', "names = 3", 'name = ["iban"]'])
def test_a_mistake_in_the_file_is_named(tmp_path, line):
    with pytest.raises(ConfigurationError, match=r"\[mask\]"):
        masker_of(tmp_path, f"[mask]\n{line}")
