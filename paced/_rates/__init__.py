"""Rates as users see them, and the pace that a list of them sets."""
