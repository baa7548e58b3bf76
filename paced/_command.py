"""The `paced` command's entry point, which must load even without the `graph` extra."""

import sys


def main() -> int:
    try:
        from paced.graph._command import main as run
    except ModuleNotFoundError as error:
        sys.exit(f"paced: {error}")
    return run()
