"""`Rate`, and its weighted and per-key views."""

import functools
import inspect
from collections.abc import Callable, Hashable
from datetime import timedelta
from typing import Any, Literal, TypeVar, cast

from paced import _checks, _clock, _context, _spelling
from paced._rates import waiting
from paced._rates.pace import Claim, Pace, Terms
from paced._rules.quota import Quota
from paced._stores import absolute_url, open_store
from paced._stores.memory import MEMORY
from paced._stores.store import NO_KEY

Function = TypeVar("Function", bound=Callable[..., Any])
Seconds = float | timedelta


class RateView:
    """A way of charging a `Rate`: by weight, per key, or both. Views of one rate share its budgets."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._account = terms.account
        self._pace = Pace([terms])

    @property
    def limit(self) -> float:
        """The most cost that one window admits."""
        return self._account.quota.limit

    @property
    def per(self) -> float:
        """The window, in seconds, without the margin."""
        return self._account.quota.period / _clock.SECOND

    def weighted(
        self, cost: Callable[..., float], *, oversize: Literal["error", "debt"] = "error"
    ) -> "RateView":
        """A view that charges each item `cost(item)` instead of 1.

        A cost above the limit fails its item. With `oversize="debt"` it starts alone in an empty window,
        and later starts wait until it is paid off.
        """
        if oversize not in ("error", "debt"):
            raise ValueError(f'oversize={oversize!r}: use "error" or "debt"')
        cost = _checks.plain_function("cost", cost)
        return RateView(self._terms._replace(cost_of=cost, debt=oversize == "debt"))

    def per_key(self, key: Callable[..., Hashable]) -> "RateView":
        """A view that gives each `key(item)` the whole rate to itself. Idle keys are forgotten."""
        return RateView(self._terms._replace(key_of=_checks.plain_function("key", key)))

    def acquire(self, cost: float = 1, timeout: Seconds | None = None, *, key: Hashable = NO_KEY) -> None:
        """Wait for a start. After `timeout` seconds, raise TimeoutError, having spent nothing."""
        pace, claim = self._pace, self._claim(cost, key)
        if timeout is not None:
            timeout = _checks.seconds("timeout", timeout, zero=True)
        if pace.remote or pace.attempt(claim, None):
            waiting.wait(pace, claim, timeout)

    async def aacquire(
        self, cost: float = 1, timeout: Seconds | None = None, *, key: Hashable = NO_KEY
    ) -> None:
        """`acquire`, for asyncio. If it is cancelled, it has spent nothing."""
        pace, claim = self._pace, self._claim(cost, key)
        if timeout is not None:
            timeout = _checks.seconds("timeout", timeout, zero=True)
        if pace.remote or pace.attempt(claim, None):
            await waiting.await_start(pace, claim, timeout)

    def try_acquire(self, cost: float = 1, *, key: Hashable = NO_KEY) -> bool:
        """Take a start if there is one now and nobody is waiting for it."""
        return not self._pace.attempt(self._claim(cost, key), None)

    def pause(self, seconds: Seconds, *, key: Hashable = NO_KEY) -> None:
        """Stop all starts, or one key's, for `seconds`. They resume evenly spaced."""
        wait = int(_checks.seconds("seconds", seconds, zero=True) * _clock.SECOND)
        if key is not NO_KEY:
            self._account.store.check_key(key)
        self._account.store.pause(self._account, key, wait)

    def set(self, limit: str | float, per: Seconds | None = None, *, burst: float | None = None) -> None:
        """Change the figure, for those already waiting too. The burst stays, as far as it fits."""
        old = self._account.quota
        count, period = _figures(limit, per)
        burst = min(old.burst, max(count, 1)) if burst is None else _burst(burst, count)
        self._account.store.change(self._account, Quota(count, period, burst, old.margin, old.adaptive))

    def __enter__(self) -> None:
        self._refuse_if_weighted()
        self.acquire()

    def __exit__(self, *_: object) -> None:
        """A start is spent, not borrowed: there is nothing to give back."""

    async def __aenter__(self) -> None:
        self._refuse_if_weighted()
        await self.aacquire()

    async def __aexit__(self, *_: object) -> None:
        """See `__exit__`."""

    def __call__(self, function: Function) -> Function:
        """Pace a `def` or `async def`. A view's cost and key functions get the call's arguments."""
        _checks.function("the decorated object", function)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function!r} is a generator; put `with rate:` around each call inside it")
        pace = self._pace

        def paced_call(*args: Any, **kwargs: Any) -> Any:
            claim = pace.fixed or pace.price(*args, **kwargs)
            with _context.Inside(start=_context.Start(claim, waiting.wait(pace, claim, None))):
                return function(*args, **kwargs)

        async def paced_coroutine(*args: Any, **kwargs: Any) -> Any:
            claim = pace.fixed or pace.price(*args, **kwargs)
            with _context.Inside(start=_context.Start(claim, await waiting.await_start(pace, claim, None))):
                return await function(*args, **kwargs)

        wrapper = paced_coroutine if _checks.is_async(function) else paced_call
        return cast(Function, functools.wraps(function)(wrapper))

    def __repr__(self) -> str:
        name = "" if self._account.name is None else f", name={self._account.name!r}"
        weighted = ".weighted(...)" if self._terms.cost_of else ""
        keyed = ".per_key(...)" if self._terms.key_of else ""
        return f'Rate("{_spelling.spell(self.limit, self.per)}"{name}){weighted}{keyed}'

    def __reduce__(self) -> Any:
        raise TypeError(
            f"a copy of {self!r} would have a budget of its own, and break the limit; to share it among "
            'processes, give the Rate a name= and a store= (such as "sqlite:///limits.db"), pass the Rate '
            "itself, and make any views in each process"
        )

    def _claim(self, cost: float, key: Hashable) -> Claim:
        if key is NO_KEY:
            if cost == 1 and (claim := self._pace.fixed):
                return claim
            if self._terms.key_of:
                raise TypeError(f"{self!r} needs a key here; use acquire(key=...)")
        return (self._terms.charge(cost, key),)

    def _refuse_if_weighted(self) -> None:
        if self._terms.cost_of:
            raise TypeError(f"{self!r} needs a cost here; use acquire(cost)")


class Rate(RateView):
    """A limit on starts that no sliding window ever exceeds.

    Starts are evenly spaced, and waiters are served first come, first served. Any streams, threads and
    event loops may share one `Rate`.

    >>> Rate("3,000 per minute")
    Rate("3000/min")
    >>> rate = Rate(1, per=60)
    >>> rate.try_acquire(), rate.try_acquire()
    (True, False)

    `burst` lets that many start at once, within the window's bound. `margin` lengthens the window by that
    fraction, so that jitter on the way to a server doesn't break the server's own. An `adaptive` rate slows
    when work is throttled and creeps back, never past the figure. With `name` and `store`, every process
    that uses the same two shares one budget.
    """

    def __init__(
        self,
        limit: str | float,
        per: Seconds | None = None,
        *,
        burst: float = 1,
        margin: float = 0.01,
        adaptive: bool = False,
        name: str | None = None,
        store: str | None = None,
    ) -> None:
        count, period = _figures(limit, per)
        margin = _checks.number("margin", margin, zero=True, most=1)
        quota = Quota(count, period, _burst(burst, count), margin, _checks.flag("adaptive", adaptive))
        if name is not None and (not isinstance(name, str) or not name.strip()):
            raise TypeError(f'name={name!r}: use some text, such as "github"')
        if store is not None and name is None:
            raise TypeError('a stored rate needs a name for its users to share, such as name="github"')
        self._store_url = None if store is None else absolute_url(store)
        super().__init__(Terms((MEMORY if store is None else open_store(store)).account(name, quota)))

    def __reduce__(self) -> Any:
        if self._store_url is None:
            return super().__reduce__()
        quota = self._account.quota
        options = {"burst": quota.burst, "margin": quota.margin, "adaptive": quota.adaptive}
        remake = functools.partial(Rate, name=self._account.name, store=self._store_url, **options)  # type: ignore[arg-type]
        return remake, (self.limit, self.per)


def settle(rate: RateView, actual: float) -> None:
    """From inside work, give the true cost of this start: the difference is refunded or charged."""
    if not isinstance(rate, RateView):
        raise TypeError(f"rate={rate!r}: use the Rate that paces this work")
    _context.settle(rate._account, actual)


def pace_of(rate: Any) -> Pace | None:
    """The pace for a stream's `rate` option."""
    terms, limiters = [], []
    for each in rate if isinstance(rate, list | tuple) else [rate]:
        if isinstance(each, RateView):
            terms.append(each._terms)
        elif isinstance(each, str) or hasattr(each, "__float__"):
            terms.append(Rate(each)._terms)
        else:
            from aiolimiter import AsyncLimiter

            if not isinstance(each, AsyncLimiter):
                raise TypeError(
                    f'rate={each!r}: use a number per second, text like "50/s", a Rate, an AsyncLimiter, '
                    "or a list of them"
                )
            limiters.append(each)
    return Pace(terms, limiters) if terms or limiters else None


def _figures(limit: str | float, per: Seconds | None) -> tuple[float, int]:
    count, seconds = (
        _spelling.parse(limit) if isinstance(limit, str) else (_checks.number("rate", limit), None)
    )
    if per is not None and seconds is not None:
        raise ValueError(f"rate={limit!r} already has a period; leave out per={per!r}")
    seconds = _checks.seconds("per", (seconds or 1) if per is None else per)
    if seconds / min(count, 1) > _checks.LONGEST_SECONDS:
        raise ValueError(f"rate={limit!r}: that is less than one start in ten years")
    return count, max(round(seconds * _clock.SECOND), 1)


def _burst(burst: float, count: float) -> float:
    if not 1 <= _checks.number("burst", burst) <= max(count, 1):
        raise ValueError(f"burst={burst!r}: use a number from 1 to the rate's limit, {max(count, 1):.15g}")
    return float(burst)
