#!/bin/sh
# Run the tests beside the oldest version of each library that pyproject.toml allows. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
venv=${LOWEST_VENV:-.venv-lowest}
[ -x "$venv/bin/python" ] || "$(command -v python3.11 || command -v python3)" -m venv "$venv"
grep -oE '"[A-Za-z][][A-Za-z0-9-]*>=[0-9.]+' pyproject.toml | sed -E 's/"//; s/\[.*\]//; s/>=/==/' > "$venv/lowest.txt"
"$venv/bin/python" -m pip install --quiet --constraint "$venv/lowest.txt" --editable ".[dev]"
exec "$venv/bin/python" -m pytest --quiet "$@"
