"""Where runs are started, found and worked on."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Self

from paced import _checks
from paced.graph import _options, _values
from paced.graph._compiler import add_jobs
from paced.graph._database import DEFAULT_URL, Database, parse_url
from paced.graph._graph import Graph
from paced.graph._inputs import Inputs
from paced.graph._job import Job
from paced.graph._ledger import Ledger
from paced.graph._options import Duration
from paced.graph._placeholders import GraphError
from paced.graph._run import Run
from paced.graph._runtime import off_loop
from paced.graph._tables import RunState
from paced.graph._worker import Settings, Worker

MOST_SLOTS = 1000
SLOTS = 8
RETENTION = timedelta(days=7)
TAKEOVER = 5.0


class Engine:
    """Runs, kept in a SQLite file or a PostgreSQL database that any number of processes share.

    Given `graphs`, it is also a worker for them, from now until it is closed: it runs up to `slots` steps
    at once, of the jobs in `queues` (by default, all). With `worker=False` or no graphs, it only submits
    and looks. A process can have one working Engine at a time.

    A worker deletes its graphs' runs `retention` after they end, and unfinished ones `expiry` after they
    start; None means never. Others take over its steps once it has been silent for `takeover`.
    """

    def __init__(
        self,
        database: str = DEFAULT_URL,
        graphs: Graph | Iterable[Graph] = (),
        *,
        worker: bool = True,
        slots: int = SLOTS,
        queues: str | Iterable[str] | None = None,
        retention: Duration | None = RETENTION,
        expiry: Duration | None = None,
        takeover: Duration = TAKEOVER,
    ) -> None:
        url = parse_url(database)
        self._graphs = _by_name(graphs)
        jobs: dict[str, Job[..., Any]] = {}
        for graph in self._graphs.values():
            add_jobs(jobs, graph._jobs.values())
        settings = Settings(
            _checks.whole("slots", slots, MOST_SLOTS),
            None if queues is None else _queues(queues, jobs.values()),
            _options.duration("takeover", takeover),
            None if retention is None else _options.duration("retention", retention),
            None if expiry is None else _options.duration("expiry", expiry),
        )
        if settings.takeover < 0.5:
            raise ValueError(f"takeover={takeover!r}: use 0.5 s or more, or live workers would seem dead")
        works = _checks.flag("worker", worker) and self._graphs
        self._worker: Worker | None = None
        self._database = Database(url)
        self._ledger = Ledger(self._database)

        def open() -> None:
            self._database.prepare()
            if works:
                self._worker = Worker(url, list(self._graphs), jobs.values(), settings)
                self._ledger.on_enqueue = self._worker.look_for_work

        try:
            off_loop(open)
        except BaseException:
            self.close()
            raise

    def start(
        self, graph: Graph | str, arguments: Mapping[str, Any] | None = None, *, name: str | None = None
    ) -> Run:
        """Check the arguments and store a new run. Once this returns, the run survives any crash."""
        graph = self._find(graph)
        arguments = {} if arguments is None else arguments
        if not isinstance(arguments, Mapping):
            raise TypeError(f'arguments={arguments!r:.80}: use a dict, such as {{"user_id": 23}}')
        name = None if name is None else _options.name("name", name)
        graph._check_names(arguments)
        text = _values.dump(dict(arguments), "the run's argument")
        inputs = Inputs(graph._plan, _values.load(text))
        inputs.check()
        return Run(self._ledger, self._ledger.create(graph.name, name, inputs, text))

    def get(self, run_id: str) -> Run:
        """The run with this id, or RunNotFound."""
        return Run(self._ledger, self._ledger.run(_options.name("run_id", run_id).lower()))

    def list(
        self,
        *,
        graph: Graph | str | None = None,
        state: str | None = None,
        name: str | None = None,
        limit: int | None = None,
    ) -> list[Run]:
        """The runs that match, newest first."""
        graph = graph.name if isinstance(graph, Graph) else graph
        rows = self._ledger.latest(
            None if limit is None else _checks.whole("limit", limit),
            graph=None if graph is None else _options.name("graph", graph),
            name=None if name is None else _options.name("name", name),
            state=None if state is None else _run_state(state),
        )
        return [Run(self._ledger, row) for row in rows]

    def close(self) -> None:
        """Wait for the steps running here, not for their runs, which any worker will go on with."""
        if self._worker:
            self._worker.close()
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _find(self, graph: Graph | str) -> Graph:
        if not isinstance(graph, Graph | str):
            raise TypeError(f'graph={graph!r:.80}: use a Graph("name", steps), or its name')
        name = graph.name if isinstance(graph, Graph) else _options.name("graph", graph)
        if name not in self._graphs and (self._worker or isinstance(graph, str)):
            raise GraphError(f'this Engine has no graph "{name}"; add it to graphs=[...]')
        if isinstance(graph, str):
            return self._graphs[name]
        return graph


def _by_name(graphs: Graph | Iterable[Graph]) -> dict[str, Graph]:
    found: dict[str, Graph] = {}
    for graph in graphs if isinstance(graphs, Iterable) and not isinstance(graphs, str) else [graphs]:
        if not isinstance(graph, Graph):
            raise TypeError(f'graphs has {graph!r:.80}; use graphs made with Graph("name", steps)')
        if found.setdefault(graph.name, graph) is not graph:
            raise GraphError(f'two graphs are named "{graph.name}"; rename one')
    return found


def _queues(names: str | Iterable[str], jobs: Iterable[Job[..., Any]]) -> set[str]:
    wanted = {_options.queue(name) for name in ([names] if isinstance(names, str) else names)}
    used = {job.queue for job in jobs}
    if not wanted or wanted - used:
        choices = ", ".join(sorted(used)) or "none"
        raise ValueError(f"queues={sorted(wanted)}: use some of the queues that the jobs are in: {choices}")
    return wanted


def _run_state(text: str) -> RunState:
    try:
        return RunState(_options.name("state", text).lower().replace("canceled", "cancelled"))
    except ValueError:
        raise ValueError(f"state={text!r}: use one of {', '.join(RunState)}") from None
