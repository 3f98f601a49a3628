"""Learning a front of short cards, for classes or for numbers."""

__all__: list[str] = []
