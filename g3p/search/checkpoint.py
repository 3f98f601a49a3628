"""Saving a search as it goes, and taking it up again exactly where it was."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from g3p.data.bags import Bags
from g3p.errors import LaterVersionError, ModelError, notice
from g3p.files import write_text
from g3p.grammar.notation import Source, shipped_name
from g3p.grammar.primitives import Node, Operator, Tree
from g3p.grammar.productions import SETTINGS, Grammar, compile_grammar
from g3p.records import Format, decode, encode
from g3p.rules.conditions import Condition, Predicate
from g3p.rules.windows import Span
from g3p.search.checkpoint_migration import (
    LEGACY,
    digest,
    from_version_1,
    legacy_fingerprint,
    rounded,
    signed,
)
from g3p.search.evolution import Evolution
from g3p.search.scoring import Space

FORMAT = Format("g3p-checkpoint", (from_version_1,))
State = dict[str, Any]  # a search's, ready for JSON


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
        self._identity = {
            "data": bags.fingerprint(),
            "grammar": shipped_name(text) or digest(text),
            **identity,
        }
        self.grammar, self.legacy = grammar, False
        for content in self._found(0)[0][:1]:
            self.grammar = compile_grammar(Source(grammar.source.name, content["grammar"] or text))
            self.legacy = content["legacy"]

    def is_due(self, evolution: Evolution) -> bool:
        return bool(self._checkpoint.every) and evolution.generation % self._checkpoint.every == 0

    def save(self, restart: int, state: State) -> None:
        (path := self._paths(restart)[0]).parent.mkdir(parents=True, exist_ok=True)
        content = {"identity": self._identity, "grammar": self.grammar.source.text, "legacy": self.legacy}
        write_text(path, FORMAT.text(signed(content | {"state": state}), indent=None))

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
        if content["legacy"] and identity["data"] == legacy_fingerprint(self._bags):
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
        trees = [Tree.of(_node(each, space, LEGACY in state) for each in tree) for tree in state[name]]
        setattr(evolution, name, evolution.score(trees))
    evolution.hypervolume, evolution.cloud = list(state["hypervolume"]), list(state["cloud"])


def _stored(node: Node) -> Any:
    """A production's place in the grammar, and for a leaf, its value too."""
    return node.number if isinstance(node, Operator) else [node.maker.number, encode(node.value)]


def _node(stored: Any, space: Space, legacy: bool) -> Any:
    """Format 1 numbered only the productions that fit the data, and rounded its thresholds at the end."""
    options: Any = list(space.language.options.values()) if legacy else space.language.options
    if isinstance(stored, int):
        return options[stored]
    maker, value = options[stored[0]], stored[1]
    if isinstance(value, dict):
        value = decode(value, Span if maker.kind in SETTINGS else Condition)
    return maker.leaf(rounded(value, space) if legacy and isinstance(value, Predicate) else value)


def _read(path: Path) -> dict[str, Any]:
    try:
        content = FORMAT.read(path.read_bytes())
    except LaterVersionError as error:
        raise ModelError(f"{path} needs a later g3p. {error}") from None
    except ModelError:
        content = {}
    if content != signed({key: content.get(key) for key in ("identity", "grammar", "legacy", "state")}):
        raise ModelError(f"{path} is damaged, or is no checkpoint. Run again without resuming.")
    return content
