"""Imports point one way."""

import ast

from tests.scripts import ROOT

LAYERS = [
    {"_clock", "_checks", "_extras", "_outcome", "_spelling", "_lazy"},
    {"_rules"},
    {"_stores"},
    {"_rates", "_context", "_drivers"},
    {"_engine"},
    {"_stream", "_pipeline", "_flow", "_options", "_stats", "_record", "_plot", "__init__"},
    {"http", "dynamodb", "kafka", "sql", "graph"},
    {"_command"},
]
BRIDGE = ROOT / "paced/graph/_pacing.py"  # see docs/architecture.md
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imports(part):
    """The modules that a top-level part of the package imports."""
    files = {*ROOT.glob(f"paced/{part}.py"), *ROOT.glob(f"paced/{part}/**/*.py")} - {BRIDGE}
    for file in files:
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def parts_imported_by(part):
    return {name.split(".")[1] for name in imports(part) if name.startswith("paced.")} & LEVEL.keys() - {part}


def test_no_part_imports_a_higher_one():
    assert {path.stem for path in ROOT.glob("paced/*")} - {"py", "__pycache__"} == LEVEL.keys()
    for part in LEVEL.keys() - {"__init__"}:
        assert [other for other in parts_imported_by(part) if LEVEL[other] > LEVEL[part]] == [], part


def test_the_rules_neither_wait_nor_read_a_clock():
    used = {name.split(".")[0] for name in imports("_rules")} | parts_imported_by("_rules")
    assert not used & {"asyncio", "threading", "time", "queue", "_clock", "_lazy"}


def test_connectors_use_public_names_and_the_shared_argument_checks():
    for part in LAYERS[-2]:
        assert parts_imported_by(part) <= {"_extras", "_checks"}, part
