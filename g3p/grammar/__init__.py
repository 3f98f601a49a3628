"""From a .lark file to typed productions."""

__all__: list[str] = []
