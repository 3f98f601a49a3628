"""What is predicted: two classes, many classes or a number.

A new task is a subclass of `Task` in a file of its own, which `lookup.py` then names.
"""

__all__: list[str] = []
