"""Ctrl-C and interpreter exit, with real signals in a child process."""

import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from tests.scripts import environment, run_python

PRELUDE = """
import asyncio, itertools, signal, sys, time
from paced import *
signal.signal(signal.SIGINT, signal.default_int_handler)

def work(seconds):
    print("started", flush=True)
    time.sleep(seconds)

async def work_async(seconds):
    print("started", flush=True)
    await asyncio.sleep(seconds)
"""
CONSUME = {"for": "stream.run()", "async-for": "asyncio.run(stream.arun())"}


@contextmanager
def child(stream, consumer):
    code = f"""{PRELUDE}
stream = {stream}
try:
    {CONSUME[consumer]}
except KeyboardInterrupt:
    print(*[each.state for each in stream.leftovers])
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "-c", code], env=environment(), text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "started\n"
            time.sleep(0.2)
            yield process
        finally:
            process.kill()


def interrupt(process):
    process.send_signal(signal.SIGINT)
    return process.communicate(timeout=20)[0].strip()


@pytest.mark.parametrize("consumer", CONSUME)
@pytest.mark.parametrize("work", ["work", "work_async"])
def test_ctrl_c_ends_a_minute_long_wait(consumer, work):
    with child(f"PacedWorkStream([0, 0], {work}, rate='1/min')", consumer) as process:
        assert interrupt(process) == "not_started"


@pytest.mark.parametrize("consumer", CONSUME)
@pytest.mark.parametrize(("work", "state"), [("work", "finished"), ("work_async", "unknown")])
def test_ctrl_c_waits_for_threads_and_cancels_coroutines(consumer, work, state):
    with child(f"PacedWorkStream([1.5, 0], {work}, concurrency=1)", consumer) as process:
        assert interrupt(process) == f"{state} not_started"


@pytest.mark.parametrize("consumer", CONSUME)
def test_a_second_ctrl_c_stops_waiting(consumer):
    with child("PacedWorkStream([600, 0], work, concurrency=1)", consumer) as process:
        process.send_signal(signal.SIGINT)
        time.sleep(0.5)
        assert process.poll() is None
        assert interrupt(process) == "unknown not_started"


@pytest.mark.parametrize("work", ["work", "work_async"])
def test_a_half_read_stream_does_not_hang_the_exit(work):
    code = f"stream = PacedWorkStream(itertools.repeat(0), {work}, rate='1/hour'); next(stream)"
    assert run_python("-W", "error", "-c", PRELUDE + code, timeout=30) == "started\n"


def test_exit_waits_for_running_threads():
    code = """
stream = PacedWorkStream([0.1, 0.5], lambda seconds: time.sleep(seconds) or print(seconds))
next(stream)
"""
    assert run_python("-c", PRELUDE + code).split() == ["0.1", "0.5"]


def test_a_signal_handler_may_close_the_stream():
    code = """
signal.signal(signal.SIGALRM, lambda *_: stream.close())
for n in range(1, 40):
    source = itertools.count()
    stream = PacedWorkStream(source, abs)
    signal.setitimer(signal.ITIMER_REAL, n / 4000)
    results = list(stream)
    assert results + [each.item for each in stream.leftovers] == list(range(next(source)))
"""
    run_python("-c", PRELUDE + code)


@pytest.mark.parametrize(
    "stream",
    [
        "PacedWorkStream(source, abs)",
        "PacedWorkStream(source)",
        "Pipeline(source).map(abs).filter(lambda _: 1)",
    ],
)
def test_ctrl_c_at_any_moment_loses_nothing(stream):
    code = f"""
signal.signal(signal.SIGALRM, signal.default_int_handler)
sys.unraisablehook = lambda _: signal.setitimer(signal.ITIMER_REAL, 0.001)  # it landed in a finaliser
for n in range(1, 300):
    source, results = itertools.count(), []
    stream = {stream}
    try:
        signal.setitimer(signal.ITIMER_REAL, n / 50_000)
        results.extend(stream)
    except KeyboardInterrupt:
        stream.close()
    pulled = len(results) + len(stream.leftovers)
    assert results + [each.item for each in stream.leftovers] == list(range(pulled)), n
    with stream.resume() as rest:
        results += itertools.islice(rest, 500)
    assert results == list(range(len(results))), n
"""
    run_python("-c", PRELUDE + code)


def test_a_loop_kept_for_resuming_is_closed_by_the_exit():
    code = """
async def items():
    try:
        for n in itertools.count():
            yield n
    finally:
        await asyncio.sleep(0.1)
        print("cleaned up")

stream = PacedWorkStream(items(), abs)
next(stream)
stream.close()
"""
    assert run_python("-c", PRELUDE + code) == "cleaned up\n"
