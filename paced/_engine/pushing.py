"""Input by `push`.

While nobody else is taking results they are kept for `finish`, and don't count as filling the last stage.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from paced._drivers.bells import FOREVER, ThreadBell
from paced._drivers.steps import Bell, Steps, carry_out
from paced._engine.outlet import Outlet
from paced._lazy import asyncio


def try_push(outlet: Outlet, item: Any, is_async: bool, bell: Bell | None = None) -> bool:
    """Take the item if there is room. If there is none, `bell` rings when there may be."""
    run = outlet.run
    first, shared = run.first, run.shared
    with run.lock:
        if run.source.ended or run.stopped or shared.input_over:
            how = "finish() has been called" if run.source.ended else "it has been closed, or has failed"
            raise RuntimeError(f"can't push {item!r:.80} into the pipeline: {how}") from run.error
        if outlet.consumer is not None or run.last.passed is run.last.out:
            _keep_results(outlet, not has_other_consumer(outlet, is_async))
        if len(first.inbox) + first.held() < first.buffer:
            run.source.put(item)
            if first.crew.open:
                first.crew.call()
            return True
        first.stall()
        run.fed()  # after `resume`, the inbox is full and no worker has been called
        if bell is not None:
            shared.feeders.add(bell, bell.ring)
        return False


def push(outlet: Outlet, item: Any, is_async: bool, bell: Bell) -> Steps:
    while not try_push(outlet, item, is_async, bell):
        if not outlet.run.stopped:
            yield FOREVER


def push_now(outlet: Outlet, item: Any) -> None:
    if not try_push(outlet, item, False):
        outlet.refuse_to_block_its_loop()
        bell = ThreadBell()
        carry_out(push(outlet, item, False, bell), bell, outlet.run.tasks)


def finish_now(outlet: Outlet, _: None) -> None:
    outlet.refuse_to_block_its_loop()
    bell = ThreadBell()
    carry_out(end_input(outlet, False, bell), bell, outlet.run.tasks)


def blocking(outlet: Outlet, action: Callable[[Outlet, Any], None], argument: Any) -> None:
    """Ctrl-C closes the pipeline, as it does during iteration."""
    me = threading.get_ident()
    try:
        outlet.inside.add(me)
        action(outlet, argument)
    except KeyboardInterrupt:
        outlet.run.interrupt()
        outlet.wait_for_end()
        raise
    finally:
        outlet.inside.discard(me)


def end_input(outlet: Outlet, is_async: bool, bell: Bell) -> Steps:
    """Wait until all is worked through. Nothing is taken out meanwhile, so an interrupt loses nothing."""
    run = outlet.run
    with run.lock:
        run.source.ended = True
        if not run.stopped:
            _keep_results(outlet, True)
            run.shared.keep_going |= not has_other_consumer(outlet, is_async)
        run.fed()
    while True:
        with run.lock:
            run.shared.finishers.add(bell, bell.ring)
            if run.stopped or run.over():
                return
        yield FOREVER


def has_other_consumer(outlet: Outlet, is_async: bool) -> bool:
    consumer = outlet.consumer
    if consumer is None:
        return False
    if isinstance(consumer, threading.Thread):
        return consumer is not threading.current_thread() and consumer.is_alive()
    if consumer.done():
        return False
    if is_async:
        return consumer is not asyncio.current_task()
    tasks = outlet.run.loop_tasks
    return tasks is None or tasks.thread != threading.get_ident()


def _keep_results(outlet: Outlet, keep: bool) -> None:
    last = outlet.run.last
    if not keep:
        last.passed = last.out
    elif last.passed is last.out:
        last.passed = ()
        last.make_room()
