"""What a test needs from outside: missing, it skips the test, or fails it in CI."""

import importlib
import os
import shutil

import pytest


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def module(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        missing(f'{name} is not installed: pip install ".[test-all]"')


def program(name, install, also_in=()):
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", *map(str, also_in)])
    return shutil.which(name, path=path) or missing(f"{name} is not installed: {install}")
