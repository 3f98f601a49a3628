"""Confusion counts, rates and their intervals."""

__all__: list[str] = []
