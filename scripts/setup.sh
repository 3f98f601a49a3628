#!/bin/sh
# Make .venv in the checkout, with g3p and the given extras, unless it is already up to date.
set -eu
cd "$(dirname "$0")/.."
extras=${1:-}
stamp=".venv/installed$extras"
cmp -s pyproject.toml "$stamp" && exit 0
[ -x .venv/bin/python ] || "$(command -v python3.11 || command -v python3)" -m venv .venv
.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable ".${extras:+[$extras]}" >&2
cp pyproject.toml "$stamp"
