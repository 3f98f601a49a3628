"""The layouts in which multi-instance data sets are shared as MATLAB files."""

import pickle
import re
import subprocess
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from g3p.data.formats.frames import bags_table, is_sparse, matrix_table
from g3p.data.formats.source import Source, damaged
from g3p.data.stored import stored
from g3p.data.table import Table, check_shape, listing, notice
from g3p.errors import DataError
from g3p.records import replace

_DECODE = "import pickle, sys, scipy.io; pickle.dump(scipy.io.loadmat(sys.argv[1]), sys.stdout.buffer)"
_SAVE_AGAIN = (
    "In MATLAB, put the rows in a matrix `features`, with one entry per row in `bag_ids` and in `labels`, "
    "and save it again: save('data.mat', 'features', 'bag_ids', 'labels', '-v7')."
)
# Version 4 has no signature. It begins with a matrix's type, rows, columns and whether it is complex.
_START = re.compile(
    rb"MATLAB (5\.0|7\.3) MAT|[\x00-\x34]\0{3}.{8}[\0\1]\0{3}|\0\0[\3\4].{9}\0{3}[\0\1]", re.S
)


def is_matlab(head: bytes) -> bool:
    return _START.match(head) is not None


def matlab_table(source: Source) -> Table:
    variables = _variables(source)
    try:
        if (table := _recognised(variables, source.name)) is not None:
            return table
    except DataError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise DataError(f"{source.name} is not laid out as expected ({error}). {_SAVE_AGAIN}") from error
    if any(type(value).__name__ == "MatlabOpaque" for value in variables.values()):
        raise DataError(f"{source.name} holds a MATLAB object that only MATLAB can decode. {_SAVE_AGAIN}")
    raise DataError(f"{source.name} has no bags in its variables {listing(variables)}. {_SAVE_AGAIN}")


def _variables(source: Source) -> dict[str, Any]:
    if source.head().startswith(b"MATLAB 7.3"):
        raise DataError(f"{source.name} is in MATLAB's version 7.3 format, which is not read. {_SAVE_AGAIN}")
    # Some damaged files crash scipy's decoder, and must not take the user's session with it.
    child = subprocess.run([sys.executable, "-P", "-c", _DECODE, source.path], capture_output=True)
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise damaged(source, cause or "it cannot be decoded.")
    content = pickle.loads(child.stdout)
    return {name: value for name, value in content.items() if not name.startswith("__")}


def _recognised(variables: Mapping[str, Any], name: str) -> Table | None:
    if {"features", "bag_ids"} <= variables.keys():
        return _andrews(variables, name)
    for key in sorted(variables, key=lambda key: "test" in key.lower()):
        if (table := _data_set(variables[key], variables, name)) is not None:
            for other, value in variables.items():
                if other != key and (_is_vector_of_bags(value) or _is_paired(value) or _is_prtools(value)):
                    count = "" if value.dtype.names else f" {max(value.shape):,}"
                    notice(f"Read {key!r} of {name}, and left out the{count} bags in {other!r}.")
            return table
    return None


def _data_set(value: Any, variables: Mapping[str, Any], name: str) -> Table | None:
    if _is_vector_of_bags(value) and (labels := _labels_beside(value, variables)) is not None:
        return _cells(value.ravel(), labels, name)
    if _is_prtools(value):
        return _prtools(value.flat[0], name)
    return _cells(value[:, 0], value[:, 1], name) if _is_paired(value) else None


def _is_prtools(value: Any) -> bool:
    return {"data", "nlab", "lablist", "ident"} <= set(value.dtype.names or ())


def _is_paired(value: Any) -> bool:
    return value.dtype == object and value.ndim == 2 and value.shape[1] == 2 and len(value) > 0


def _is_vector_of_bags(value: Any) -> bool:
    cells = list(value.flat) if value.dtype == object and min(value.shape) == 1 else []
    return all(bag.dtype.kind in "fiub" for bag in cells) and any(max(bag.shape) > 1 for bag in cells)


def _labels_beside(bags: Any, variables: Mapping[str, Any]) -> Any:
    """The one other variable with an entry for each bag; of several, the one that is named like labels."""
    shapes = (1, bags.size), (bags.size, 1), (bags.size,)
    fitting = [key for key, value in variables.items() if value is not bags and value.shape in shapes]
    named = [key for key in fitting if re.search(r"(?i)lab|class|target|^y$", key)]
    named = [key for key in named if "test" not in key.lower()] or named
    if len(keys := named or fitting) > 1:
        raise ValueError(f"the labels may be in any of {listing(keys)}")
    return np.ravel(variables[keys[0]]) if keys else None


def _andrews(variables: Mapping[str, Any], name: str) -> Table:
    """`features`, with `bag_ids` and `labels` for each row. One positive row makes a bag positive."""
    keys = {"bag": "bag_ids", "label": "labels"}
    per_row = {role: _vector(variables[key]) for role, key in keys.items() if key in variables}
    return replace(_with_columns(matrix_table(_sound(variables["features"]), name), per_row), bag_label="any")


def _prtools(dataset: Any, name: str) -> Table:
    """A PRTools data set: `nlab` counts from 1 into the first list of `lablist`, and 0 is no label."""
    lists = dataset["lablist"]
    classes = _vector(lists[0, 0] if lists.dtype == object else lists)
    labels = np.array([None, *classes], dtype=object)[dataset["nlab"][:, 0].astype(int)]
    per_row = {"bag": _vector(dataset["ident"]["milbag"].flat[0]), "label": labels}
    return _with_columns(matrix_table(_sound(dataset["data"]), name), per_row)


def _cells(bags: Any, labels: Any, name: str) -> Table:
    """A matrix and a label for each bag. Its instances are its columns, if only those vary in number."""
    heights, widths = ({bag.shape[side] for bag in bags} for side in (0, 1))
    turned = len(heights) == 1 < len(widths)
    table = bags_table([_sound(bag).T if turned else _sound(bag) for bag in bags], name)
    assert table.sizes is not None
    labels = [_vector(label) for label in labels]
    if any(len(set(label)) != 1 for label in labels):
        raise DataError(f"{name}: each bag must have one label. {_SAVE_AGAIN}")
    per_bag = {"bag": np.arange(1, len(bags) + 1), "label": np.array([label[0] for label in labels])}
    return _with_columns(table, {key: values.repeat(table.sizes) for key, values in per_bag.items()})


def _sound(matrix: Any) -> Any:
    """scipy trusts the indices of a sparse matrix, and damaged ones crash the process."""
    if is_sparse(matrix):
        check_shape("A sparse matrix", max(matrix.shape), min(matrix.shape))
        matrix.check_format(full_check=True)
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("a sparse matrix is damaged")
    return matrix


def _vector(value: Any) -> Any:
    flat = np.ravel(_sound(value).toarray() if is_sparse(value) else value)
    return np.array([np.ravel(cell)[0] for cell in flat]) if flat.dtype == object else flat


def _with_columns(features: Table, per_row: Mapping[str, Any]) -> Table:
    rows, width = len(features.fetch(0, False)), len(features.names)
    for key, values in per_row.items():
        if len(values) != rows:
            raise ValueError(f"it has {rows} rows of features, but {len(values)} {key} entries")
    added = list(map(stored, per_row.values()))
    return Table(
        source=features.source,
        names=[*features.names, *per_row],
        fetch=lambda place, _: features.fetch(place, False) if place < width else added[place - width],
        named=False,
        bag="bag",
        label="label" if "label" in per_row else None,
        label_last=False,
        layout={"format": "MATLAB"},
    )
