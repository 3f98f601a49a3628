"""Bringing a checkpoint of format 1 up to today's. Its rules are kept, and the search goes on from them.

Format 1 has only a digest of its grammar, and numbers each production by its place among those that fit the
data. So the last steps wait until the data is at hand.
"""

import hashlib
import json
import math
from typing import Any

import numpy as np

from g3p.data.bags import Bags
from g3p.grammar.notation import shipped
from g3p.models.migrations import migrated_conditions
from g3p.records import Document, decode, encode, replace
from g3p.rules.conditions import Condition, thresholds_of
from g3p.rules.rounding import shortest_between
from g3p.search.scoring import Space

LEGACY = "from_version_1"  # marks a state whose rules are still as format 1 stored them
# What rich.lark said when format 1 was written, by the digest of the whole file.
_RICH = {
    "180505558ea02457f4510b4b744e387ed70be67bc3a9414f60e6f516205550f8": """
start: clauses
clauses: clause | clause "AND" clauses | clause "OR" clauses
clause: "SOME" condition | "EVERY" condition | "NO" condition | "AT LEAST" NUMBER condition
  | "AT LEAST" NUMBER "%" condition | summary
summary: "COUNT" inequality NUMBER | "MEAN" NUMERIC inequality NUMBER | "SUM" NUMERIC inequality NUMBER
condition: test | test "AND" condition | test "OR" condition
test: NUMERIC "<=" NUMBER | NUMERIC ">" NUMBER | NUMERIC "BETWEEN" NUMBER "AND" NUMBER | NOMINAL "=" LEVEL
  | NOMINAL "!=" LEVEL | NOMINAL "IN" LEVELS | COLUMN "IS MISSING" | "NEAR" CONCEPT
inequality: "<=" | ">"
""",
    "b2f912a92bd72436ad799c7cdb1231794da4da9866f10616a797ed0b16c976ff": """
start: clauses
clauses: clause | clause "AND" clauses | clause "OR" clauses
clause: "SOME" condition | "EVERY" condition | "NO" condition | ("AT LEAST" | "AT MOST") NUMBER condition
  | "AT LEAST" NUMBER "%" condition | summary | own | recent | lately | timing
summary: "COUNT" inequality NUMBER | "MEAN" NUMERIC inequality NUMBER | "SUM" NUMERIC inequality NUMBER
  | ("MEAN" | "SUM") NUMERIC "WHERE" test inequality NUMBER
own: "OWN" NUMERIC inequality NUMBER | "OWN" NUMERIC "BETWEEN" NUMBER "AND" NUMBER
  | "OWN" NOMINAL ("=" | "!=") LEVEL | "OWN" NOMINAL "IN" LEVELS | "OWN" TEXT "CONTAINS" WORD
  | "OWN" COLUMN "IS MISSING"
recent: ("SOME" | "EVERY" | "NO") window condition | ("AT LEAST" | "AT MOST") NUMBER window condition
  | "AT LEAST" NUMBER "%" window condition
  | ("SOME" | "NO" | ("AT LEAST" | "AT MOST") NUMBER) "ROWS" window
lately: "COUNT" window inequality NUMBER | ("MEAN" | "SUM") NUMERIC window inequality NUMBER
  | ("MEAN" | "SUM") NUMERIC window "WHERE" test inequality NUMBER
  | "CHANGE" NUMERIC [window] inequality NUMBER | "LAST" NUMERIC inequality NUMBER
  | "LAST" NOMINAL ("=" | "!=") LEVEL
timing: ("SOME" | "NO") condition ("FOLLOWED BY" | "FOLLOWED WITHIN" SPAN "BY") condition
  | ("AT LEAST" | "AT MOST") NUMBER ("WITHIN" SPAN condition | "ROWS" "WITHIN" SPAN)
condition: test | test "AND" condition | test "OR" condition
test: NUMERIC "<=" NUMBER | NUMERIC ">" NUMBER | NUMERIC "BETWEEN" NUMBER "AND" NUMBER | NOMINAL "=" LEVEL
  | NOMINAL "!=" LEVEL | NOMINAL "IN" LEVELS | TEXT "CONTAINS" WORD | COLUMN "IS MISSING" | "NEAR" CONCEPT
window: "IN THE LAST" SPAN
inequality: "<=" | ">"
""",
}


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def signed(content: Document) -> Document:
    return {"sha256": digest(json.dumps(content, sort_keys=True)), **content}


def from_version_1(document: Document) -> Document:
    """Where the grammar is null, it is the one that the user gives, whose digest must match."""
    if document.pop("sha256") != signed(document)["sha256"]:
        return {}
    identity, state = document["identity"], migrated_conditions(document["state"]) | {LEGACY: True}
    names = {digest(path.read_text("utf-8")): name for name, path in shipped().items()}
    grammar, seeds = _RICH.get(identity["grammar"]), migrated_conditions(identity["seed rules"])
    identity["grammar"] = "rich" if grammar else names.get(identity["grammar"], identity["grammar"])
    identity["seed rules"] = encode(decode(seeds, tuple[Condition, ...]))
    return signed({"identity": identity, "grammar": grammar, "legacy": True, "state": state})


def rounded(leaf: Any, space: Space) -> Any:
    """The leaf with thresholds as short as all now are when made, which part the training values alike."""
    for field in () if space.language.spells(leaf) else thresholds_of(leaf):
        found, now = space.candidates.evaluate(leaf.value), getattr(leaf, field)
        ties_below = field == "high" or getattr(leaf, "operator", None) in ("<=", ">")
        below, above = (found <= now, found > now) if ties_below else (found < now, found >= now)
        low, high = found[below].max(initial=-np.inf), found[above].min(initial=np.inf)
        if math.isfinite(high - low) and low < (cut := shortest_between(low, high)):
            whole = math.floor(cut) + (not ties_below)
            leaf = replace(leaf, **{field: float(whole if space.candidates.cuts(leaf.value).whole else cut)})
    return leaf


def legacy_fingerprint(bags: Bags) -> str:
    """Format 1 knew no date but the time, and gave each case its own copy of its rows."""
    columns = [each for each in bags.columns if each.kind != "date"]
    listed = ", ".join(f"Column(name={each.name!r}, levels={each.categories!r})" for each in columns)
    found = hashlib.sha256(f"(({listed}{',' * (len(columns) == 1)}), {bags.tabular})".encode())
    found.update(bags.sizes.tobytes())
    for column in columns:
        for batch in bags.batches():
            found.update(np.ascontiguousarray(batch.values(column.name)).data)
        if column.scope == "bag" and not bags.sizes.all():
            found.update(bags.feature(column.name).tobytes())
    found.update(b"" if bags.as_of is None else bags.as_of.tobytes())
    return found.hexdigest()
