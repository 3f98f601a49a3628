"""A model as a document, a SQL query or a Python module."""
