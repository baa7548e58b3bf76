"""Work that runs on a `concurrent.futures` executor. A slot's thread submits it and waits."""

from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any

from paced._context import count_tag, counting
from paced._rules.ledger import SKIP


def on_executor(executor: Executor, work: Callable[[Any], Any], fans_out: bool) -> Callable[[Any], Any]:
    def in_thread(item: Any) -> Any:
        return executor.submit(copy_context().run, _call, work, item, fans_out).result()

    def elsewhere(item: Any) -> Any:
        try:
            value, tags = executor.submit(_call_and_count, work, item, fans_out).result()
        except Exception as error:
            _add(vars(error).pop("_paced_tags", {}))
            raise
        _add(tags)
        return value

    return in_thread if isinstance(executor, ThreadPoolExecutor) else elsewhere


def warm_up(executor: Executor, work: Callable[[Any], Any]) -> None:
    """Wait until the executor has a worker up that has loaded `work`. Otherwise the first starts would all
    be spent while it boots, and then run together. Any fault will be the first item's to report."""
    with suppress(Exception):
        executor.submit(callable, work).result()


def _call(work: Callable[[Any], Any], item: Any, fans_out: bool) -> Any:
    """A generator can't leave the executor, so its results come back as a list."""
    value = work(item)
    return list(value) if fans_out and value is not SKIP and value is not None else value


def _call_and_count(work: Callable[[Any], Any], item: Any, fans_out: bool) -> tuple[Any, Counter[Any]]:
    with counting() as tags:
        try:
            return _call(work, item, fans_out), tags
        except Exception as error:
            vars(error)["_paced_tags"] = tags
            raise


def _add(tags: dict[Any, int]) -> None:
    for tag, n in tags.items():
        count_tag(tag, n)
