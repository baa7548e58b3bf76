"""A plan as a Mermaid flowchart. An `each` is drawn once, however many elements it has."""

import re
from collections import defaultdict

from paced.graph._plan import Node, Plan
from paced.graph._status import RunStatus, overall
from paced.graph._tables import StepState
from paced.graph._tree import tally

_FILLS = {
    StepState.PENDING: "#ffffff",
    StepState.QUEUED: "#e7f0fa",
    StepState.RUNNING: "#9ecbff",
    StepState.RETRYING: "#ffe08a",
    StepState.SUCCEEDED: "#b7e4c0",
    StepState.FAILED: "#ffadad",
    StepState.BLOCKED: "#dddddd",
    StepState.CANCELLED: "#dddddd",
}


def flowchart(plan: Plan, run: RunStatus | None = None) -> str:
    states: defaultdict[int, list[StepState]] = defaultdict(list)
    for status in run.tree.walk() if run else ():
        if status.kind == "job" or status.error:
            states[status._node].append(status.state)
    boxes = ["flowchart TD"]
    arrows: list[str] = []
    styles: list[str] = []

    def draw(node: Node, indent: str) -> tuple[list[str], list[str]]:
        """Return the boxes by which the node is entered, and those by which it is left."""
        id, label = f"n{node.number}", _escape(node.name)
        if found := states[node.number]:
            label += f"<br>{tally(found) if node.eaches else found[0]}"
            styles.append(f"    style {id} fill:{_FILLS[overall(set(found))]},color:#000000")
        if node.kind == "job":
            boxes.append(f'{indent}{id}["{label}"]')
            return [id], [id]
        framed = node.kind in ("each", "graph") and node.parent
        if framed:
            boxes.append(f'{indent}subgraph {id}["{label}"]')
        entries: list[str] = []
        exits: list[str] = []
        for child in node.children:
            ins, outs = draw(child, indent + "    " if framed else indent)
            if node.kind == "parallel" or not entries:
                entries, exits = entries + ins, exits + outs
            elif ins:
                if len(exits) > 1 and len(ins) > 1:
                    boxes.append(f'{indent}{(join := f"j{child.number}")}((" "))')
                    arrows.extend(f"    {source} --> {join}" for source in exits)
                    exits = [join]
                arrows.extend(f"    {source} --> {target}" for source in exits for target in ins)
                exits = outs
        if framed:
            boxes.append(f"{indent}end")
        return entries, exits

    draw(plan.root, "    ")
    return "\n".join(boxes + arrows + styles)


def _escape(text: str) -> str:
    """Only what can mean nothing to Mermaid, HTML or Markdown stays as it is."""
    return re.sub(r"[^\w ,.()'-]|\b_|_\b", lambda match: f"#{ord(match[0])};", text)
