from paced._context import count_tag, counting
from paced._rates.rate import Rate, RateView, settle
from paced._rules.retry import Plan, Retry, Throttled
from paced._stores.store import StoreError

__all__ = ["Plan", "Rate", "RateView", "Retry", "StoreError", "Throttled", "count_tag", "counting", "settle"]
