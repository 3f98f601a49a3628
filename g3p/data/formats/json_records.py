"""JSON: a record on each line, or one list of records."""

import json
import re

from g3p.data.formats.frames import table_of
from g3p.data.formats.source import Source
from g3p.data.table import Table, check_shape
from g3p.errors import DataError
from g3p.records import replace


def json_table(source: Source) -> Table | None:
    """The table, or None if the text is not JSON."""
    name, records, line = source.name, [], 0
    with source.open() as file:
        if not (start := re.match(r'(?:\s|(?:#|//).*\n)*+(\[\s*)?\{\s*"', file.read(1000))):
            return None
    try:
        lines = ("\n" if each.startswith(("#", "//")) else each for each in source.lines())  # no comments
        for each in ["".join(lines)] if start[1] else lines:
            records += json.loads(each if start[1] else f"[{each.strip()}]")
            line += 1
    except (json.JSONDecodeError, RecursionError) as error:
        raise DataError(
            f"{name}, line {line + getattr(error, 'lineno', 1)} is not a JSON record such as "
            '{"age": 40}. Give one record on each line, or one list of them.'
        ) from error
    if odd := [each for each in records if not isinstance(each, dict)]:
        raise DataError(f"{name} holds {str(odd[0])[:60]!r}, which is not a JSON record.")
    if len(records) == 1 and all(isinstance(each, dict | list) for each in records[0].values()):
        raise DataError(f"{name} is one JSON object. Save a list of records, as with orient='records'.")
    keys = dict.fromkeys(key for each in records for key in each)
    check_shape(name, len(records), len(keys))
    columns = {key: [each.get(key) for each in records] for key in keys}
    return replace(table_of(columns, name), layout={"format": "JSON", "encoding": source.encoding})
