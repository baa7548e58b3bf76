"""Side-by-side timing, peak memory, and the figures that a run prints."""

import gc
import statistics
import time

from tests.scripts import run_python


def race(benchmark, ours, *, rounds=5, **peers):
    """Time `ours` and each peer in turn, `rounds` times. Return the median seconds of each, by name."""
    times = {name: [] for name in ("paced", *peers)}

    def timed(name, function):
        started = time.perf_counter()
        function()
        times[name].append(time.perf_counter() - started)

    def run_peers():
        for name, peer in peers.items():
            gc.collect()
            timed(name, peer)
        gc.collect()

    benchmark.pedantic(lambda: timed("paced", ours), setup=run_peers, rounds=rounds)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def once(benchmark, function):
    return benchmark.pedantic(function, rounds=1)


def report(benchmark, **figures):
    """Keep figures with the benchmark's results, and print them (pytest -s shows them)."""
    benchmark.extra_info.update(figures)
    shown = (f"{k}={v:,.3f}" if isinstance(v, float) else f"{k}={v}" for k, v in figures.items())
    print(f"\n{benchmark.name}:", *shown)


def peak_megabytes(code, **env):
    """The peak resident memory of a new process that runs `code` (Linux)."""
    peak = "\nprint(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
    return int(run_python("-c", code + peak, timeout=600, **env).split()[-1]) / 1024
