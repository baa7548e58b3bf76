"""A named arrangement of steps."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from paced.graph import _options
from paced.graph._blocks import Block, GraphStep, as_block
from paced.graph._compiler import Compiler
from paced.graph._inputs import Inputs
from paced.graph._mermaid import flowchart
from paced.graph._placeholders import GraphError

if TYPE_CHECKING:
    from paced.graph._run import Run


class Graph(Block):
    """Steps with a name, which an `Engine` can run. It is checked here, as far as it can be.

    It is also a step of another graph: `graph.step(name=value)` gives it arguments, and the bare graph
    takes the outer graph's arguments of the same names.
    """

    def __init__(self, name: str, steps: Block) -> None:
        name = _options.name("name", name)
        super().__init__("graph", name, [as_block(steps, f'Graph("{name}", ...) got')])
        compiled = Compiler(self)
        self.arguments = frozenset(compiled.arguments)
        self._plan, self._jobs = compiled.plan, compiled.jobs
        Inputs(self._plan).check()

    def step(self, /, **arguments: Any) -> Block:
        """This graph as a step of another. Arguments are constants and placeholders."""
        self._check_names(arguments)
        return GraphStep(self, arguments)

    def mermaid(self, run: "Run | None" = None) -> str:
        """A Mermaid flowchart of this graph, or of one of its runs with the state of each step."""
        if run is None:
            return flowchart(self._plan)
        if run.graph != self.name:
            raise ValueError(f'run {run.id} is of "{run.graph}", not "{self.name}"; use run.mermaid()')
        return run.mermaid()

    def _check_names(self, given: Collection[str]) -> None:
        faults = [f"lacks the argument {name!r}" for name in sorted(self.arguments.difference(given))]
        faults += [f"has no argument {name!r:.80}" for name in given if name not in self.arguments]
        if faults:
            wanted = ", ".join(map(repr, sorted(self.arguments))) or "no arguments"
            raise GraphError(f'graph "{self.name}" {" and ".join(faults[:10])}; give it {wanted}')
