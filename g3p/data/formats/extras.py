"""Libraries that come with an optional extra."""

import importlib
from typing import Any

from g3p.errors import DataError


def require(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise DataError(
            f"{extra.capitalize()} files need the {extra!r} extra, which brings {module.partition('.')[0]}: "
            f"pip install 'g3p[{extra}]'"
        ) from error
