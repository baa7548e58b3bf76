"""Run work over a stream as fast as a limit allows, and never faster. Start with `PacedWorkStream`."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from paced._context import count_tag, counting
from paced._options import Options
from paced._outcome import Outcome, State
from paced._pipeline import Pipeline
from paced._rates.rate import Rate, RateView, settle
from paced._record import Record
from paced._rules.ledger import SKIP, Skip
from paced._rules.retry import Plan, Retry, Throttled
from paced._stats import StageStats, Stats
from paced._stores.store import StoreError
from paced._stream import PacedWorkStream

__all__ = [
    "SKIP",
    "Options",
    "Outcome",
    "PacedWorkStream",
    "Pipeline",
    "Plan",
    "Rate",
    "RateView",
    "Record",
    "Retry",
    "Skip",
    "StageStats",
    "State",
    "Stats",
    "StoreError",
    "Throttled",
    "count_tag",
    "counting",
    "settle",
]

if TYPE_CHECKING:
    from paced import http as http
else:

    def __getattr__(name: str) -> ModuleType:
        """Connectors are imported on first use."""
        if name in ("http", "dynamodb", "kafka", "sql", "graph"):
            return importlib.import_module(f"paced.{name}")
        raise AttributeError(f"module 'paced' has no attribute {name!r}")
