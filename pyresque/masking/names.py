"""Telling from an argument's name whether its value is a secret."""

import functools
import re
from collections.abc import Iterable

_WORD = re.compile(r"[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+|\d+")

# These read a name with its words run together, as in "dbpassword".
_SECRET = re.compile(
    "pass(word|wd|phrase|code)|secret(?!ar)|credential|token(?!i[sz])|authori[sz]ation$|cookies?$"
    "|(api|access|private|signing|encryption)key|(card|socialsecurity)number|sess(ion)?id$"
    "|(?<!a)(cc|card)(num|number|no)$|(security|verification|recovery|backup|reset|access|mfa)codes?$"
    "|(?<!mon|don|tur|hoc|joc|hot)(?<!whis)key(s|hex|pem|base)?$"
)
_HARMLESS = re.compile(
    "(cache|sort|order|group|primary|foreign|partition|shard|routing|idempotency|unique|lock|rate"
    "|debounce|dedupe?|public|object|file|image|storage|s3|redis|meta|translation|message|config"
    "|setting|issue|project|lookup|row)keys?$"
    "|(max|min|num|total|input|output|prompt|completion)(new)?tokens$"
)

# These are too short to look for inside a word: "pass" is in "passenger".
_SECRET_LAST_WORDS = {"pass", "pw", "pwd", "pin", "otp", "cvv", "cvc", "ssn", "jwt", "auth"}
_SECRET_LAST_WORDS |= {"bearer", "authorization", "cookie", "totp"}
# `otp_code` and `authHeader` are the same secret in another form.
_FORMS = {"code", "codes", "header", "headers", "no", "num", "number", "str", "string", "value"}
# `token_count` and `password_changed_at` only say something about a secret.
_DESCRIBING_LAST_WORDS = {"at", "count", "date", "expires", "expiry", "id", "ids", "in", "length"}
_DESCRIBING_LAST_WORDS |= {"limit", "name", "policy", "ttl", "type", "used"}

_LONGEST_NAME = 200


class SecretNames:
    """The built-in names, with the operator's: `hidden` ones are added, `shown` ones exempt."""

    def __init__(self, hidden: Iterable[str] = (), shown: Iterable[str] = ()) -> None:
        self._hidden = [_as_whole_words(_run_together(name)) for name in hidden]
        self._shown = {_run_together(name) for name in shown}
        self._is_secret = functools.lru_cache(maxsize=4096)(self._classify)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._is_secret(name[-_LONGEST_NAME:])

    def _classify(self, name: str) -> bool:
        words = _words(name)
        if "".join(words) in self._shown:
            return False
        if any(pattern.search("_".join(words)) for pattern in self._hidden):
            return True
        return _is_built_in(words)


def _is_built_in(words: list[str]) -> bool:
    if _HARMLESS.search("".join(words)):
        return False
    words = [word for word in words if not word.isdecimal()]  # as in "password2"
    if not words or (words[-1] in _DESCRIBING_LAST_WORDS and "session" not in words[-2:]):
        return False
    joined = "".join(words)
    last = words[-2:] if words[-1] in _FORMS else words[-1:]
    return not _SECRET_LAST_WORDS.isdisjoint((*last, joined)) or bool(_SECRET.search(joined))


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def _run_together(name: str) -> str:
    if not (joined := "".join(_words(name))):
        raise ValueError(f"{name!r} is no name, as it has no letter or digit")
    return joined


def _as_whole_words(joined: str) -> re.Pattern[str]:
    """`iban` is found in `payer_iban` and `IBANs`, but not in `taliban`."""
    return re.compile(f"(^|_){'_?'.join(joined)}(_?s)?(_|$)")
