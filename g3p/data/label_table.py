"""Labels that come apart from the rows: a second table keyed by bag id, or one label per bag."""

import logging
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from g3p.data.bags import Label
from g3p.data.cells import Cells
from g3p.data.columns import Kind
from g3p.data.formats.opening import open_table
from g3p.data.grouping import Grouping
from g3p.data.labelling import Labels, bag_labels
from g3p.data.membership import places_of
from g3p.data.options import BAG_NAMES, LABEL_NAMES, Options
from g3p.data.table import Table, listing
from g3p.errors import DataError, G3PWarning
from g3p.records import replace

log = logging.getLogger(__name__)


def separate_labels(
    options: Options, grouping: Grouping, bag: str | None, known: Sequence[Label] | None
) -> tuple[str, Labels]:
    """The name of the label column in `options.labels`, and its labels in the order of the bags."""
    source = options.labels
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        source = _keyed(source, grouping)
    elif grouping.tabular:
        raise DataError("--labels are matched by bag id, but the data has no bag column. Name it with --bag.")
    # The layout options describe the data file; the labels may have been saved in another way.
    own = Options(label=options.label, encoding=options.encoding, remembered={"bag": bag})
    with open_table(source, own) as table:
        key, name = _columns(table, options, bag)
        if ignored := [other for other in table.names if other not in (key, name)]:
            message = "--labels ignores %s in %s. To learn from them, give the file as --bag-table."
            log.info(message, listing(ignored), table.source)
        table.load([key, name])
        listed = Grouping.by_column(table, key)
        cells = Cells(table, name, table.take(name), replace(options, decimal=None))
        kind: Kind | None = (
            "level" if name in options.nominal else "number" if name in options.numeric else None
        )
        labels = bag_labels(cells, listed, kind, known)
    return name, replace(labels, codes=labels.codes[_places(grouping, listed, table.source)])


def _keyed(labels: Any, grouping: Grouping) -> pd.DataFrame:
    if isinstance(labels, Mapping | pd.Series) and not isinstance(getattr(labels, "index", 0), pd.RangeIndex):
        return pd.DataFrame(list(labels.items()), columns=["bag", "label"])
    if np.shape(labels) != grouping.ids.shape:
        raise DataError(f"There are {len(grouping.ids)} bags, but the labels have shape {np.shape(labels)}.")
    return pd.DataFrame({"bag": grouping.ids, "label": np.asarray(labels)})


def _columns(table: Table, options: Options, bag: str | None) -> tuple[str, str]:
    key = table.match(bag, *BAG_NAMES) or table.names[0]
    others = [name for name in table.names if name != key]
    if options.label is not None:
        name = table.find(options.label, "--label")
    else:
        name = table.match(options.remembered.get("label"), *LABEL_NAMES) or [key, *others][-1]
    if key == name:
        raise DataError(f"{table.source} needs a column of bag ids and another of labels.")
    return key, name


def _places(grouping: Grouping, listed: Grouping, source: str) -> Any:
    places = places_of(grouping.ids, listed.ids)
    if unlabelled := grouping.ids[places < 0].astype(str).tolist():
        raise DataError(f"{source} has no label for bag {listing(unlabelled)}.")
    if empty := np.delete(listed.ids, places).astype(str).tolist():
        message = f"{source} has a label for bag {listing(empty)}, but the data has no such rows: left out."
        warnings.warn(f"{message} --bag-table keeps a case without rows.", G3PWarning, 2)
    return places
