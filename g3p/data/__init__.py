"""Bags and their schema, with one reader per format."""

__all__: list[str] = []
