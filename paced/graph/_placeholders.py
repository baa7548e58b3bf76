"""Stand-ins for values that exist only once a graph runs."""

from typing import TYPE_CHECKING, Any, NoReturn

from paced.graph import _values

if TYPE_CHECKING:
    from paced.graph._blocks import Block
    from paced.graph._job import Job

# How to make a value; `_plan` lists the forms. Until a graph is compiled, "result" and "element" hold the
# objects that they refer to, in place of node numbers.
Recipe = list[Any]


class GraphError(ValueError):
    """A graph, or the arguments of a run, can't work as given."""


class Placeholder:
    """A value to come. Pass it to a step: whole, indexed (`result(fetch)["id"]`), or in a list or dict."""

    __slots__ = ("_recipe", "_spelling")

    def __init__(self, recipe: Recipe, spelling: str) -> None:
        self._recipe, self._spelling = recipe, spelling

    def __getitem__(self, key: str | int) -> "Placeholder":
        if not isinstance(key, str | int):
            raise TypeError(f"{self!r}[{key!r}]: index a placeholder with a str or an int")
        return Placeholder(["item", self._recipe, key], f"{self!r}[{key!r}]")

    def __repr__(self) -> str:
        return self._spelling

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError(
            f"{self!r} is a placeholder, with no value until the graph runs; "
            "pass it to a step, and use the value inside the job"
        )

    __str__ = __format__ = __bool__ = __iter__ = __len__ = __contains__ = __int__ = __float__ = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __mod__ = _refuse


def arg(name: str) -> Placeholder:
    """The run's argument of this name."""
    if not isinstance(name, str) or not name:
        raise TypeError(f'arg({name!r}): use the name of an argument, such as arg("user_id")')
    return Placeholder(["arg", name], f"arg({name!r})")


def result(of: "Job[..., Any] | Block") -> Placeholder:
    """What an earlier step returned. Name its job; or, if the job has several earlier steps, the step.

    From outside an `each`, a step inside it gives a list, in the order of the elements. A `serial` gives
    its last step's result, and a `parallel` or an `each` the list of its branches' results.
    """
    from paced.graph._blocks import Block
    from paced.graph._job import Job

    if not isinstance(of, Job | Block):
        raise TypeError(f"result({of!r:.80}): use a function marked with @job, a step, or a graph")
    return Placeholder(["result", of], f"result({of.name})")


def recipe_for(value: Any, what: str, depth: int = 0) -> Recipe:
    """The recipe for a constant, a placeholder, or lists and dicts of both. Constants are copied."""
    if isinstance(value, Placeholder):
        return value._recipe
    if _holds_placeholder(value, what, depth):
        if not isinstance(value, dict):
            return ["list", [recipe_for(part, what, depth + 1) for part in value]]
        _values.check(dict.fromkeys(value), what)
        return ["dict", {key: recipe_for(part, what, depth + 1) for key, part in value.items()}]
    return ["value", _values.load(_values.dump(value, what))]


def _holds_placeholder(value: Any, what: str, depth: int) -> bool:
    if not isinstance(value, dict | list | tuple):
        return isinstance(value, Placeholder)
    if depth == _values.DEEPEST:
        raise _values.too_deep(what)
    parts = value.values() if isinstance(value, dict) else value
    return any(_holds_placeholder(part, what, depth + 1) for part in parts)
