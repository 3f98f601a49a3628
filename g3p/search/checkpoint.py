"""Saving a search as it goes, and taking it up again exactly where it was.

A checkpoint of format 1 keeps its rules. It has only a digest of its grammar, and numbers each production by
its place among those that fit the data, so the last steps of its migration wait until the data is at hand.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from g3p.data.bags import Bags
from g3p.errors import LaterVersionError, ModelError, notice
from g3p.files import write_text
from g3p.grammar.notation import Source, shipped
from g3p.grammar.primitives import Leaf, Node, Operator, Tree
from g3p.grammar.productions import SETTINGS, Grammar, compile_grammar
from g3p.models.storage import migrated_conditions
from g3p.records import Document, Format, decode, encode
from g3p.rules.conditions import Condition
from g3p.rules.windows import Span
from g3p.search.evolution import Evolution
from g3p.search.scoring import Space

State = dict[str, Any]  # a search's, ready for JSON
_LEGACY = "from_version_1"  # marks a state whose rules are still as format 1 stored them


@dataclass(frozen=True)
class Checkpoint:
    """Where a fit saves its searches: a folder, with a file for each class and restart.

    A search is saved after each `every` generations, when it is stopped and when it ends. With `resume`, it
    goes on from the furthest matching search in that folder or in those of `earlier`, which it only reads.
    """

    path: str | os.PathLike[str]
    every: int = 10
    resume: bool = False
    earlier: Sequence[str | os.PathLike[str]] = ()


class SavedSearches:
    """One two-class task's files. The bags, the grammar and `identity` must be the same to resume.

    A shipped grammar goes by its name, and a search goes on with the text that it stored, whatever is shipped
    now. A `legacy` one began in format 1, which gave each case a copy of its rows and knew no special values.
    """

    def __init__(
        self, checkpoint: Checkpoint, part: int, bags: Bags, grammar: Grammar, identity: State
    ) -> None:
        self._checkpoint, self._part, self._bags, text = checkpoint, part, bags, grammar.source.text
        self._identity = {"data": bags.fingerprint(), "grammar": _name_or(_digest(text)), **identity}
        self.grammar, self.legacy, self.every = grammar, False, checkpoint.every
        for content in self._found(0)[0][:1]:
            self.grammar = compile_grammar(Source(grammar.source.name, content["grammar"] or text))
            self.legacy = content["legacy"]

    def save(self, restart: int, state: State) -> None:
        (path := self._paths(restart)[0]).parent.mkdir(parents=True, exist_ok=True)
        content = {"identity": self._identity, "grammar": self.grammar.source.text, "legacy": self.legacy}
        write_text(path, FORMAT.text(_signed(content | {"state": state}), indent=None))

    def load(self, restart: int) -> State | None:
        found, refusals = self._found(restart)
        for state in (each["state"] for each in found if each["grammar"] in (None, self.grammar.source.text)):
            notice(f"Resuming after generation {len(state['hypervolume']) - 1}.")
            self.save(restart, state)  # the fit may end before this search's turn
            return state
        if refusals:
            raise refusals[0]
        if self._checkpoint.resume and restart == self._part == 0:
            notice("There is no checkpoint to resume, so the search starts afresh.")
        return None

    def _found(self, restart: int) -> tuple[list[State], list[ModelError]]:
        """The files to resume from, the furthest first, and why the others do not match."""
        found, refusals = [], []
        for path in filter(Path.exists, self._paths(restart) if self._checkpoint.resume else ()):
            try:
                found.append(self._matching(path))
            except ModelError as refusal:
                refusals.append(refusal)
        return sorted(found, key=lambda each: -len(each["state"]["hypervolume"])), refusals

    def _matching(self, path: Path) -> State:
        identity = (content := _read(path))["identity"]
        if content["legacy"]:  # format 1 knew no date but the time
            undated = self._bags.with_store(columns=tuple(x for x in self._bags.columns if x.kind != "date"))
            if identity["data"] == undated.unshared().fingerprint():
                identity["data"] = self._identity["data"]
        if changed := [name for name, value in self._identity.items() if identity.get(name) != value]:
            raise ModelError(f"Cannot resume from {path}: it was made with other {' and '.join(changed)}.")
        return content

    def _paths(self, restart: int) -> list[Path]:
        folders = self._checkpoint.path, *self._checkpoint.earlier
        return [Path(folder, f"search-{self._part}-{restart}.json") for folder in folders]


def data_searched(folders: Sequence[Path]) -> set[str]:
    """The fingerprints of the data on which the checkpoints in these folders were made."""
    found = set()
    for path in (folder / "search-0-0.json" for folder in folders):
        with suppress(OSError, ModelError):
            found.add(_read(path)["identity"]["data"])
    return found


def state_of(evolution: Evolution) -> State:
    return {
        "random": evolution.rng.getstate(),
        "archive": [list(map(_stored, tree)) for tree in evolution.archive.trees],
        "hall_of_fame": [list(map(_stored, tree)) for tree in evolution.hall_of_fame.trees],
        "hypervolume": evolution.hypervolume,
        "cloud": evolution.cloud,
    }


def restore(evolution: Evolution, space: Space, state: State) -> None:
    version, words, gauss = state["random"]
    evolution.rng.setstate((version, tuple(words), gauss))
    for name in ("archive", "hall_of_fame"):
        trees = [Tree.of(_node(each, space, _LEGACY in state) for each in tree) for tree in state[name]]
        setattr(evolution, name, evolution.score(trees))
    evolution.hypervolume, evolution.cloud = list(state["hypervolume"]), list(state["cloud"])


def _stored(node: Node) -> Any:
    """A production's place in the grammar, and for a leaf, its value too."""
    return node.number if isinstance(node, Operator) else [node.maker.number, encode(node.value)]


def _node(stored: Any, space: Space, legacy: bool) -> Any:
    """Format 1 numbered only the productions that fit the data."""
    options: Any = list(space.language.options.values()) if legacy else space.language.options
    if isinstance(stored, int):
        return options[stored]
    maker, value = options[stored[0]], stored[1]
    if isinstance(value, dict):
        value = decode(value, Span if maker.kind in SETTINGS else Condition)
    return Leaf(maker, value)


def _read(path: Path) -> dict[str, Any]:
    try:
        content = FORMAT.read(path.read_bytes())
    except LaterVersionError as error:
        raise ModelError(f"{path} needs a later g3p. {error}") from None
    except ModelError:
        content = {}
    if content != _signed({key: content.get(key) for key in ("identity", "grammar", "legacy", "state")}):
        raise ModelError(f"{path} is damaged, or is no checkpoint. Run again without resuming.")
    return content


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _name_or(digest: str) -> str:
    """A shipped grammar's name, or any other's digest."""
    return {_digest(path.read_text("utf-8")): name for name, path in shipped().items()}.get(digest, digest)


def _signed(content: Document) -> Document:
    return {"sha256": _digest(json.dumps(content, sort_keys=True)), **content}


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


def _from_version_1(document: Document) -> Document:
    """Where the grammar is null, it is the one that the user gives, whose digest must match."""
    if document.pop("sha256") != _signed(document)["sha256"]:
        return {}
    identity, state = document["identity"], migrated_conditions(document["state"]) | {_LEGACY: True}
    grammar, seeds = _RICH.get(identity["grammar"]), migrated_conditions(identity["seed rules"])
    identity["grammar"] = "rich" if grammar else _name_or(identity["grammar"])
    identity["seed rules"] = encode(decode(seeds, tuple[Condition, ...]))
    return _signed({"identity": identity, "grammar": grammar, "legacy": True, "state": state})


FORMAT = Format("g3p-checkpoint", (_from_version_1,))
