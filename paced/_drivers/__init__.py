"""Drivers: they only wait, wake and call work."""

import sys

FREE_THREADED = "free-threading" in sys.version
