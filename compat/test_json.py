"""Our JSON against PHP's own. This needs PHP, but no php-resque."""

import base64
import itertools
import json
import shutil

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from compat.support.php import Interpreter
from pyresque import UnreadableValue
from pyresque.wire import phpjson

pytestmark = pytest.mark.skipif(not shutil.which("php"), reason="needs php on the PATH")

floats = st.floats(allow_nan=False, allow_infinity=False) | st.builds(
    lambda digits, power: float(f"{digits}e{power}"), st.integers(-999, 999), st.integers(-9, 22)
)
keys = st.text(max_size=4) | st.sampled_from(["0", "1", "2", "00", "-0", "-1", "1.0", " 0"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | floats | st.text(),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(keys, inner, max_size=4)
        | st.dictionaries(st.integers(-1, 3), inner, max_size=4)
    ),
    max_leaves=10,
)

FRAGMENTS = [
    *(bytes([byte]) for byte in b'[]{}",:\\/ \t\n\r\f\x00\x1f\x7f-+.eE019'),
    *b'true false null NaN Infinity "a" "a": 1e999 -0 12345678901234567890'.split(),
    *rb"\u0000 \u00e9 \ud83d \ude00 \uDBFF \u12 \x41 \'".split(),
    *b"\xc3\xa9 \xc3 \xff \xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xef\xbb\xbf".split(),
]
fragments = st.lists(st.sampled_from(FRAGMENTS), max_size=5).map(b"".join)


@st.composite
def damaged(draw):
    text = json.dumps(draw(values), ensure_ascii=draw(st.booleans())).encode()
    start = draw(st.integers(0, len(text)))
    return text[:start] + draw(fragments) + text[start + draw(st.integers(0, 2)) :]


@pytest.fixture(scope="module")
def php():
    interpreter = Interpreter("json.php")
    yield lambda function, *arguments: interpreter(
        function, *(base64.b64encode(argument).decode() for argument in arguments)
    )
    interpreter.close()


def serialized(value):
    """PHP's serialize()."""
    match value:
        case None:
            return b"N;"
        case bool():
            return b"b:%d;" % value
        case int():
            return b"i:%d;" % value
        case float():
            return b"d:%a;" % value
        case str():
            return b's:%d:"%b";' % (len(value.encode()), value.encode())
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    body = b"".join(serialized(key) + serialized(item) for key, item in pairs)
    return b"a:%d:{%b}" % (len(value), body)


def we_accept(text):
    try:
        phpjson.decode(text)
    except ValueError:
        return False
    return True


def php_can_use(php, text):
    return php("accepts", text) and not php("overflows", text)


@settings(max_examples=500)
@given(values)
@example([0.0, -0.0, 1e15, 1e16, 1e17, 123456789012345680.0, 1e-4, 1e-5, 5e-324, 1.5e300])
@example("".join(map(chr, range(256))) + "\u2028\uffff\U0010ffff\\/")
@example([{}, {"0": 1, "1": 2}, {"1": 1, "0": 2}, {"": 1}])
def test_a_value_encodes_to_the_bytes_of_json_encode(php, value):
    assert phpjson.encode(value).decode() == php("encode", serialized(value))


@settings(max_examples=1000)
@given(floats)
def test_so_does_every_float(php, value):
    assert phpjson.encode(value).decode() == php("encode", serialized(value))


@settings(max_examples=200)
@given(values)
def test_both_read_the_same_value_from_what_php_wrote(php, value):
    text = php("encode", serialized([value])).encode()
    assert php("reads_as", text, serialized(phpjson.decode(text)))


@settings(max_examples=800)
@given(damaged() | fragments | fragments.map(lambda text: b'"%b"' % text))
def test_decode_accepts_what_json_decode_accepts(php, text):
    assert we_accept(text) == php_can_use(php, text)


def test_so_it_does_for_every_pair_of_awkward_fragments(php):
    pairs = [b"".join(pair) for pair in itertools.product([b"", *FRAGMENTS], repeat=2)]
    texts = [*pairs, *(b'"%b"' % pair for pair in pairs)]
    assert [text for text in texts if we_accept(text) != php_can_use(php, text)] == []


@pytest.mark.parametrize("text", [b"1e999", b"-1e999", b"9" * 5000], ids=["+", "-", "digits"])
def test_only_php_reads_a_number_that_it_could_not_write_again(php, text):
    assert (php("accepts", text), php("overflows", text), we_accept(text)) == (True, True, False)


@pytest.mark.parametrize(("opening", "closing"), [(b"[", b"]"), (b'{"a":', b"}")])
@pytest.mark.parametrize("levels", [510, 511, 512, 513, 5000])
def test_nesting_is_read_as_deep_as_php_reads_it(php, opening, closing, levels):
    for text in (
        opening * levels + b"1" + closing * levels,
        opening * (levels - 1) + b"[]" + closing * (levels - 1),
    ):
        assert we_accept(text) == php("accepts", text) == (levels < 512)


def test_nesting_is_written_only_as_deep_as_php_reads_it(php):
    value = []
    for _ in range(510):
        value = [value]
    assert php("accepts", phpjson.encode(value))
    with pytest.raises(UnreadableValue):
        phpjson.encode([value])
