"""The layouts in which multi-instance data sets are shared as MATLAB files."""

import pickle
import re
import subprocess
import sys
from typing import Any

import numpy as np

from g3p.data.formats.frames import bags_table, is_sparse, matrix_table
from g3p.data.formats.source import Source, damaged
from g3p.data.stored import stored
from g3p.data.table import Table, check_shape
from g3p.errors import DataError, listing, notice

# Version 4 has no signature. It begins with a matrix's type, rows, columns and whether it is complex.
MATLAB = re.compile(rb"MATLAB 5\.0 MAT|[\x00-\x34]\0{3}.{8}[\0\1]\0{3}|\0\0[\3\4].{9}\0{3}[\0\1]", re.S)
_DECODE = "import pickle, sys, scipy.io; pickle.dump(scipy.io.loadmat(sys.argv[1]), sys.stdout.buffer)"
_SAVE_AGAIN = (
    "In MATLAB, put the rows in a matrix `features`, with one entry per row in `bag_ids` and in `labels`, "
    "and save it again: save('data.mat', 'features', 'bag_ids', 'labels', '-v7')."
)


def matlab_table(source: Source) -> Table:
    # Some damaged files crash scipy's decoder, and must not take the user's session with it.
    child = subprocess.run([sys.executable, "-P", "-c", _DECODE, source.path], capture_output=True)
    if child.returncode:
        cause = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise damaged(source, cause or "it cannot be decoded.")
    variables = {name: value for name, value in pickle.loads(child.stdout).items() if name[:2] != "__"}
    try:
        return _recognised(variables, source.name)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise DataError(f"Cannot read {source.name}: {str(error).rstrip('.')}. {_SAVE_AGAIN}") from error


def _recognised(variables: dict[str, Any], name: str) -> Table:
    if {"features", "bag_ids"} <= variables.keys():  # Andrews's, where one positive row makes a bag positive
        features = matrix_table(_sound(variables["features"]), name)
        return _with_roles(features, variables["bag_ids"], variables.get("labels"), "any")
    layouts = _is_prtools, _is_vector, _is_paired
    sets = [key for key in variables if any(is_set(variables[key]) for is_set in layouts)]
    if not sets:
        raise ValueError(f"it has no bags in its variables {listing(variables)}, or only as objects")
    value = variables[key := min(sets, key=lambda key: "test" in key.lower())]
    for other in filter(key.__ne__, sets):
        count = "" if _is_prtools(variables[other]) else f" {max(variables[other].shape):,}"
        notice(f"Read {key!r} of {name}, and left out the{count} bags in {other!r}.")
    if _is_prtools(value):  # `nlab` counts from 1 into the first list of `lablist`, and 0 is no label
        data, codes, lists, ident = (value.flat[0][each] for each in ("data", "nlab", "lablist", "ident"))
        classes = np.array([None, *_flat(lists[0, 0] if lists.dtype == object else lists)], object)
        features, labels = matrix_table(_sound(data), name), classes[codes.astype(int)]
        return _with_roles(features, ident["milbag"].flat[0], labels)
    beside = _labels_beside(value, variables) if _is_vector(value) else None
    bags, labels = (value[:, 0], value[:, 1]) if beside is None else (value.ravel(), np.ravel(beside))
    if any(len(set(_flat(label))) != 1 for label in labels):
        raise ValueError("each bag must have one label")
    # A bag's instances are its columns, if only those vary in number.
    heights, widths = ({bag.shape[side] for bag in bags} for side in (0, 1))
    turned = len(heights) == 1 < len(widths)
    table = bags_table([_sound(bag).T if turned else _sound(bag) for bag in bags], name)
    owners = np.repeat(np.arange(len(bags)), np.asarray(table.sizes))
    return _with_roles(table, owners + 1, _flat(labels)[owners])


def _is_prtools(value: Any) -> bool:
    return {"data", "nlab", "lablist", "ident"} <= set(value.dtype.names or ())


def _is_paired(value: Any) -> bool:
    """Whether it is a cell array with a row for each bag: its matrix and its label."""
    return value.dtype == object and value.shape[1:] == (2,) and len(value) > 0 and value[0, 0].ndim == 2


def _is_vector(value: Any) -> bool:
    """Whether it is a cell array of bags alone."""
    cells = list(value.flat) if value.dtype == object and min(value.shape) == 1 else []
    return all(bag.dtype.kind in "fiub" for bag in cells) and any(max(bag.shape) > 1 for bag in cells)


def _labels_beside(bags: Any, variables: dict[str, Any]) -> Any:
    """The one other variable with an entry for each bag; of several, the one that is named like labels."""
    shapes = (1, bags.size), (bags.size, 1), (bags.size,)
    fitting = [key for key, value in variables.items() if value is not bags and value.shape in shapes]
    named = [key for key in fitting if re.search(r"(?i)lab|class|target|^y$", key)]
    keys = [key for key in named if "test" not in key.lower()] or named or fitting
    if len(keys) > 1 or not (keys or _is_paired(bags)):
        raise ValueError(f"the labels may be in any of {listing(keys)}" if keys else "it has no labels")
    return variables[keys[0]] if keys else None


def _sound(matrix: Any) -> Any:
    """scipy trusts the indices of a sparse matrix, and damaged ones crash the process."""
    if is_sparse(matrix):
        check_shape("A sparse matrix", max(matrix.shape), min(matrix.shape))
        matrix.check_format(full_check=True)
        if (np.diff(matrix.indptr) < 0).any():
            raise ValueError("a sparse matrix is damaged")
    return matrix


def _flat(value: Any) -> Any:
    flat = np.ravel(_sound(value).toarray() if is_sparse(value) else value)
    return np.array([np.ravel(cell)[0] for cell in flat]) if flat.dtype == object else flat


def _with_roles(features: Table, ids: Any, labels: Any, bag_label: str = "same") -> Table:
    """The features, followed by each row's bag and any label."""
    added = {"bag": stored(_flat(ids))} | ({} if labels is None else {"label": stored(_flat(labels))})
    rows, names = features.count_rows(), [*features.names, *added]
    for name, values in added.items():
        if len(values) != rows:
            raise ValueError(f"it has {rows} rows of features, but {len(values)} {name} entries")
    return Table(
        source=features.source,
        names=names,
        fetch=lambda place, _: added[names[place]] if names[place] in added else features.fetch(place, False),
        named=False,
        bag="bag",
        label=None if labels is None else "label",
        label_last=False,
        bag_label=bag_label,
        layout={"format": "MATLAB"},
    )
