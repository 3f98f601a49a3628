"""From a .lark file to typed productions."""
