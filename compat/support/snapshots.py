"""Redis as plain data, with what differs from run to run replaced. All other bytes are kept."""

import json
import re
import socket
from pathlib import Path

RECORDINGS = Path(__file__).parents[1] / "recordings"
VERSIONS = ("1.2", "2017", "1.3.6", "develop")

DATE = "2020-01-01T00:00:00+00:00"
OLD_DATE = "Wed Jan 01 00:00:00 UTC 2020"

_CHANGING = {
    rf"{re.escape(socket.gethostname())}:\d+:": "host:1:",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:\d\d": DATE,
    r"\w{3} \w{3} \d\d \d\d:\d\d:\d\d \S+ \d{4}": OLD_DATE,
    r'"(updated|started)":\d{10}\b': r'"\1":1577836800',
    r'"queue_time":\d{10}(\.\d+)?': '"queue_time":1577836800.5',
    r',"reason":"([^"\\]|\\.)*"}$': "}",  # pyresque's addition to a failed status
    r'"backtrace":\[.*\],"worker"': '"backtrace":[],"worker"',
}


def take(redis, names=None):
    """php-resque's keys. `names` gives the name that stands for each job id."""

    def normalised(raw):
        text = re.sub(
            r"(?<![0-9a-f])[0-9a-f]{32}\b",
            lambda found: (names or {}).get(found[0], "random"),
            raw.decode(),
        )
        for pattern, constant in _CHANGING.items():
            text = re.sub(pattern, constant, text)
        return text

    def read(key):
        match redis.type(key):
            case b"string" if key.endswith(b":pid") and redis.get(key).isdigit():
                return {"string": "1"}
            case b"string":
                return {"string": normalised(redis.get(key))}
            case b"list":
                return {"list": [normalised(item) for item in redis.lrange(key, 0, -1)]}
            case b"set":
                return {"set": sorted(map(normalised, redis.smembers(key)))}
            case _:
                scored = redis.zrange(key, 0, -1, withscores=True)
                return {"zset": {member.decode(): int(score) for member, score in scored}}

    snapshot = {}
    for key in redis.keys("*"):
        if not key.startswith(b"resque:pyresque:"):
            entry = snapshot[normalised(key)] = read(key)
            if (seconds := redis.ttl(key)) > 0:
                entry["expires in hours"] = round(seconds / 3600)
    return dict(sorted(snapshot.items()))


def restore(redis, snapshot):
    for key, entry in snapshot.items():
        match entry:
            case {"string": text}:
                redis.set(key, text)
            case {"list": items}:
                redis.rpush(key, *items)
            case {"set": members}:
                redis.sadd(key, *members)
            case {"zset": scores}:
                redis.zadd(key, scores)


def recorded(name):
    return json.loads((RECORDINGS / f"{name}.json").read_text())


def save(name, recording):
    (RECORDINGS / f"{name}.json").write_text(json.dumps(recording, indent=1) + "\n")
