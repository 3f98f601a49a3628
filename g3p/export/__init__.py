"""A model as text or code, one file per target."""

__all__: list[str] = []
