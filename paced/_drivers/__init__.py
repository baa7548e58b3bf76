"""Drivers: they only wait, wake and call work."""
