"""Moved."""

from g3p.rules.layout import keyword_runs, rule_lines  # noqa: F401
