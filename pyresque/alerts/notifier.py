"""One URL of `NOTIFY`. Any part of it may be a secret, so it is shown only by its number."""

import hashlib
import logging
import re
from typing import Literal
from urllib.parse import unquote

from pyresque.errors import ConfigurationError, PyresqueError, missing_extra

Kind = Literal["info", "failure", "success"]

LONGEST_SEND = 10


class NotDelivered(PyresqueError):
    pass


class Notifier:
    def __init__(self, url: str, number: int) -> None:
        try:
            import apprise
        except ImportError:
            raise missing_extra("alerts") from None
        self._apprise = apprise.Apprise()
        if not self._apprise.add([url]):
            raise ConfigurationError(
                f"URL {number} of NOTIFY is not one that Apprise can use. Check it against "
                "Apprise's page for the service. A webhook of your own starts with json:// or "
                "jsons://, in place of http:// or https://."
            )
        self.name = f"URL {number} of NOTIFY ({self._apprise[0].service_name})"
        self.digest = hashlib.pbkdf2_hmac("sha256", url.encode(), b"pyresque", 50_000, 8).hex()
        """Its name in Redis. It is slow to compute, so that it gives no weak password away."""
        parts = re.split(r"[/:@?&=,#]", url.partition("://")[2])
        self._secrets = {one for part in parts for one in (part, unquote(part)) if len(one) > 3}

    @classmethod
    def all_in(cls, setting: str) -> list["Notifier"]:
        """A comma parts two URLs only before a scheme, as a URL may have a list of its own."""
        for library in ("apprise", "urllib3"):  # their records quote URLs
            logging.getLogger(library).propagate = False
            logging.getLogger(library).addHandler(logging.NullHandler())
        urls = (url.strip("\"',;") for url in re.split(r"\s+|[,;](?=\w+://)", setting))
        found = [cls(url, at) for at, url in enumerate(dict.fromkeys(filter(None, urls)), 1)]
        if not found:
            raise ConfigurationError("NOTIFY has no URL. Set it to one of Apprise's.")
        return found

    def send(self, title: str, body: str, kind: Kind) -> None:
        with self._apprise.notify(body, title, kind, "text", timeout=LONGEST_SEND) as result:
            if result:
                return
            reason = next((entry.message for entry in result.logs()), result.status.name.lower())
        for secret in sorted(self._secrets, key=len, reverse=True):
            reason = re.sub(re.escape(secret), "[hidden]", reason, flags=re.IGNORECASE)
        raise NotDelivered(f"{self.name} did not take the alert: {reason[:300].rstrip('.')}.")
