"""A store's URL. No message made here or from here holds its password."""

import re
from typing import NamedTuple

from paced import _checks

MAX_OUTAGE = 10.0

_KINDS = {
    "sqlite": "sqlite",
    "redis": "redis",
    "rediss": "redis",
    "unix": "redis",
    "postgres": "postgres",
    "postgresql": "postgres",
}
_FORMS = 'use "sqlite:///limits.db", "redis://host" or "postgresql://user@host/database"'
_ESCAPES = "in a password, write / ? # % as %2F %3F %23 %25"


class Address(NamedTuple):
    kind: str
    scheme: str
    location: str  # between "://" and the query
    query: str  # with its "?", and without our own option
    shown: str
    max_outage: float

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.location}{self.query}"

    def malformed(self) -> ValueError:
        """In place of a client library's error, which may quote the password."""
        return ValueError(f'store="{self.shown}": check its host, port, database and options; {_ESCAPES}')


def parse(url: str) -> Address:
    if not isinstance(url, str):
        raise TypeError(f"store is a {type(url).__name__}, not a URL: {_FORMS}")
    url = url.strip()
    shown = re.sub(r"(?s)(://|^(?!.*://)).*@", r"\1", re.split(r"(?i)password\s*=", url)[0]).partition("?")[0]
    scheme, separator, rest = url.partition("://")
    scheme, _, driver = scheme.lower().partition("+")  # SQLAlchemy's URLs name a driver
    if not separator or scheme not in _KINDS or (driver and _KINDS[scheme] == "redis"):
        raise ValueError(f'store="{shown:.200}": unknown kind of store; {_FORMS}')
    location, _, query = rest.partition("?")
    max_outage, others = MAX_OUTAGE, []
    for option in filter(None, query.split("&")):
        name, _, value = option.partition("=")
        if name.strip().lower() == "max_outage":
            max_outage = _seconds(value)
        else:
            others.append(option)
    query = "?" + "&".join(others) if others else ""
    address = Address(_KINDS[scheme], scheme, location, query, shown, max_outage)
    if scheme == "sqlite":
        return address
    user, at, host = location.rpartition("@")
    if "/" in user or "#" in location or any("@" in option.partition("=")[0] for option in others):
        raise address.malformed()
    return address._replace(location=user.replace("@", "%40") + at + host)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        raise ValueError(f"max_outage={text!r}: use a number of seconds") from None
    return _checks.seconds("max_outage", seconds, zero=True)
