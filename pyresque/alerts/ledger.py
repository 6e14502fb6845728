"""Which problems are open, and what is still to be said of them. It does no I/O."""

from collections.abc import Mapping

from msgspec import Struct

from pyresque.display import duration

SETTLES_AFTER = 15
"""Seconds for which a problem must be there before it opens, and be gone before it is over."""
_LONGEST_SETTLING = 1800
_REMEMBERED_FOR = 3600
_MOST_ALERTS, _OVERFLOW = 200, "others"
_MOST_LINES = 10
_MOST_MESSAGES, _MESSAGE_WINDOW = 10, 600
_FIRST_RETRY, _LONGEST_RETRY = 5, 600


class Alert(Struct):
    text: str
    """The latest, as its figures change."""
    began: float
    gone_since: float | None = None
    is_open: bool = False
    times_opened: int = 0
    is_news: bool = False
    """Its opening or its end has yet to be delivered."""

    def seen(self, text: str, now: float) -> None:
        if not self.is_open and self.gone_since is not None:
            self.began = now
        if not self.is_open and now - self.began >= SETTLES_AFTER:
            self.is_open, self.is_news, self.times_opened = True, True, self.times_opened + 1
        self.text, self.gone_since = text, None

    def missed(self, now: float) -> None:
        """One that keeps coming back has to stay away longer each time, which stops flapping."""
        self.gone_since = self.gone_since or now
        settling = min(SETTLES_AFTER * 8 ** (self.times_opened - 1), _LONGEST_SETTLING)
        if self.is_open and now - self.gone_since >= settling:
            self.is_open, self.is_news = False, True

    def is_forgotten(self, now: float) -> bool:
        if self.is_open or self.is_news or self.gone_since is None:
            return False
        return not self.times_opened or now - self.gone_since > _REMEMBERED_FOR

    @property
    def line(self) -> str:
        if self.is_open:
            return self.text
        lasted = f" after {duration(self.gone_since - self.began)}" if self.gone_since else ""
        problem, _, _cure = self.text.partition("\n")
        return f"Over{lasted}: {problem}"


class Ledger(Struct):
    alerts: dict[str, Alert] = {}
    sent_at: list[float] = []
    failed_sends: int = 0
    retry_at: float = 0

    def update(self, problems: Mapping[str, str], now: float, is_complete: bool = True) -> None:
        """`problems` has a text for each topic. Unless it `is_complete`, none counts as gone."""
        seen = set()
        for topic, text in problems.items():
            if topic not in self.alerts and len(self.alerts) >= _MOST_ALERTS:
                topic, text = (
                    _OVERFLOW,
                    "There are too many problems to count. See `pyresque doctor`.",
                )
            self.alerts.setdefault(topic, Alert(text, now)).seen(text, now)
            seen.add(topic)
        for topic in self.alerts.keys() - seen if is_complete else ():
            self.alerts[topic].missed(now)
            if self.alerts[topic].is_forgotten(now):
                del self.alerts[topic]

    def due(self, now: float) -> list[Alert]:
        """The news for one message, open problems first. What has to wait is kept for the next."""
        recent = sum(abs(now - at) < _MESSAGE_WINDOW for at in self.sent_at)
        if recent >= _MOST_MESSAGES or 0 < self.retry_at - now <= _LONGEST_RETRY:
            return []
        topics = sorted(
            self.alerts, key=lambda one: (not self.alerts[one].is_open, one != _OVERFLOW)
        )
        return [self.alerts[topic] for topic in topics if self.alerts[topic].is_news]

    def delivered(self, news: list[Alert], now: float) -> None:
        for alert in news:
            alert.is_news = False
        self.sent_at = [*self.sent_at, now][-_MOST_MESSAGES:]
        self.failed_sends, self.retry_at = 0, 0

    def not_delivered(self, now: float) -> None:
        """It may have arrived all the same, so the tries grow rare."""
        self.retry_at = now + min(_FIRST_RETRY * 2**self.failed_sends, _LONGEST_RETRY)
        self.failed_sends = min(self.failed_sends + 1, 10)


def body_of(news: list[Alert]) -> str:
    lines = [alert.line for alert in news[:_MOST_LINES]]
    if rest := news[_MOST_LINES:]:
        opened = sum(alert.is_open for alert in rest)
        lines.append(f"And {opened} more that are new, and {len(rest) - opened} that are over.")
    return "\n\n".join(lines)
