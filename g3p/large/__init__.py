"""Data that is larger than memory, or too plentiful to need folds."""

__all__: list[str] = []
