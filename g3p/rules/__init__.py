"""The rule language: its tree, its text and its meaning."""

__all__: list[str] = []
