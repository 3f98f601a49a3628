"""Thin commands over the Python interface."""

__all__: list[str] = []
