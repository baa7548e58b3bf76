"""The `paced` command."""

import argparse
import importlib
import logging
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from paced.graph import Engine, Graph, RunNotFound, RunState, _engine
from paced.graph._database import DEFAULT_URL, parse_url
from paced.graph._tree import BRANCHES_SHOWN, printable, took, tree

log = logging.getLogger("paced.graph")


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    if options.command is _work:
        options.graphs = _graphs_in(options.module)  # a fault in the module deserves its traceback
    try:
        options.command(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `paced runs | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, RunNotFound, ConnectionError, RuntimeError) as error:
        sys.exit(f"paced: {error}")
    return 0


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument(
        "-d",
        "--database",
        metavar="URL",
        default=os.environ.get("PACED_DATABASE") or DEFAULT_URL,
        help=f"default: $PACED_DATABASE, or {DEFAULT_URL}",
    )
    parser = argparse.ArgumentParser(
        prog="paced", description="Work on durable job graphs, and look at runs."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: object, help: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, parents=[common], help=help, description=help)
        added.set_defaults(command=function)
        return added

    add = command("worker", _work, "run the steps of a module's graphs, until Ctrl-C or SIGTERM").add_argument
    add("module", help="such as shop.jobs, or shop/jobs.py")
    add("--slots", type=int, default=_engine.SLOTS, help="steps at once (default: %(default)s)")
    add("--queue", action="append", help="serve only these queues; repeat it, or use commas")
    add("--retention", default=_engine.RETENTION, help='keep ended runs this long (default: 7d), or "never"')
    add(
        "--expiry",
        default="never",
        help="delete unfinished runs this long after their start (default: never)",
    )
    add("--takeover", default=_engine.TAKEOVER, help="the silence after which others take over (default: 5s)")
    add("--log-level", type=str.lower, choices=["debug", "info", "warning", "error"], default="info")

    add = command("runs", _list, "list runs, newest first").add_argument
    add("--graph")
    add("--name")
    add("--state", help=", ".join(RunState))
    add("--limit", type=int, default=50, help="default: %(default)s")

    add = command("show", _show, "show a run as a tree").add_argument
    add("run", help="its id")
    add("--all", action="store_true", help=f"every element of an each, not {BRANCHES_SHOWN}; and tracebacks")
    add("--mermaid", action="store_true", help="a Mermaid flowchart instead")

    command("cancel", _cancel, "start no more of a run's steps").add_argument("run", help="its id")
    command("retry", _retry, "run a run's failed or cancelled steps again").add_argument("run", help="its id")
    return parser


def _graphs_in(spelled: str) -> list[Graph]:
    name, folder = spelled.strip(), Path.cwd()
    if name.endswith(".py") or "/" in name:
        path = Path(name).absolute().with_suffix("")
        if not path.with_suffix(".py").is_file():
            sys.exit(f"paced: there is no file {path}.py")
        folder = next(parent for parent in path.parents if not (parent / "__init__.py").exists())
        name = ".".join(path.relative_to(folder).parts)
    if not name or name.startswith("."):
        sys.exit(f"paced: {spelled!r} isn't a module; name one like shop.jobs or shop/jobs.py")
    sys.path.insert(0, str(folder))
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        sys.exit(f"paced: there is no module {name!r} in {folder}, nor an installed one")
    graphs = [value for value in vars(module).values() if isinstance(value, Graph)]
    if not graphs:
        sys.exit(f'paced: {name} has no graphs; define or import them at its top level: g = Graph("g", ...)')
    return graphs


def _work(options: argparse.Namespace) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(options.log_level.upper())
    signals: list[int] = []

    def on_signal(number: int, _: object) -> None:
        if signals:
            os._exit(128 + number)
        signals.append(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    ages: dict[str, Any] = {
        option: None if str(value := getattr(options, option)).strip().lower() == "never" else value
        for option in ("retention", "expiry")
    }
    queues = options.queue and [name for names in options.queue for name in names.split(",") if name.strip()]
    with Engine(
        options.database,
        options.graphs,
        slots=options.slots,
        queues=queues,
        takeover=options.takeover,
        **ages,
    ):
        while not signals:
            time.sleep(0.1)
        log.info("stopping once the running steps end; signal again to leave them to another worker")


def _existing(options: argparse.Namespace) -> Engine:
    url = parse_url(options.database)
    if url.drivername == "sqlite" and not Path(url.database or "").exists():
        raise ValueError(f"there is no database at {url.database}; name yours with --database")
    return Engine(options.database)


def _list(options: argparse.Namespace) -> None:
    table = [("ID", "STATE", "STARTED", "TOOK", "GRAPH", "NAME")]
    with _existing(options) as engine:
        for run in engine.list(
            graph=options.graph, name=options.name, state=options.state, limit=options.limit
        ):
            with suppress(RunNotFound):
                started = f"{run.started_at.astimezone():%Y-%m-%d %H:%M:%S}"
                duration = took(run.started_at, run.finished_at)
                table.append((run.id, run.state, started, duration, run.graph, run.name or ""))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for row in table:
        print(printable("  ".join(map(str.ljust, row, widths)).rstrip()))


def _show(options: argparse.Namespace) -> None:
    with _existing(options) as engine:
        run = engine.get(options.run)
        if options.mermaid:
            print(run.mermaid())
            return
        status = run.status()
    print(tree(status, None if options.all else BRANCHES_SHOWN))
    for step in status.failures if options.all else ():
        print("", *map(printable, [f"{step.label}:", *(step.traceback or "").splitlines()]), sep="\n")


def _cancel(options: argparse.Namespace) -> None:
    with _existing(options) as engine:
        run = engine.get(options.run)
        print(
            f"run {run.id} is cancelled" if run.cancel() else f"run {run.id} had already ended: {run.state}"
        )


def _retry(options: argparse.Namespace) -> None:
    with _existing(options) as engine:
        run = engine.get(options.run).retry()
        print(f"run {run.id}: {run.state}")
