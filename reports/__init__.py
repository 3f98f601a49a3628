"""The scripts that measure the project."""
