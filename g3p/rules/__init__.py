"""The rule tree, its text and meaning, and the models that are built of it."""

__all__: list[str] = []
