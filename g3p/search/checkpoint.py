"""Saving a search as it goes, and taking it up again exactly where it was."""

import json
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from g3p.data.bags import Bags
from g3p.errors import LaterVersionError, ModelError
from g3p.files import write_text
from g3p.grammar.notation import Source, shipped_name
from g3p.grammar.primitives import Leaf, Node, Operator, Tree
from g3p.grammar.productions import Grammar, compile_grammar
from g3p.records import Format, decode, encode
from g3p.rules.conditions import Condition
from g3p.rules.windows import Span
from g3p.search import checkpoint_migration as migration
from g3p.search.checkpoint_migration import digest
from g3p.search.evolution import Evolution
from g3p.search.scoring import Space

logger = logging.getLogger(__name__)

FORMAT = Format("g3p-checkpoint", (migration.from_version_1,))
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
    now. `copies_rows` says that it runs on `bags.unshared()`, since its concepts may mix features with the
    rows.
    """

    def __init__(
        self, checkpoint: Checkpoint, part: int, bags: Bags, grammar: Grammar, identity: Mapping[str, Any]
    ) -> None:
        self.every, self.grammar, self._bags = checkpoint.every, grammar, bags
        self.copies_rows, text = False, grammar.source.text
        named = {"data": bags.fingerprint(), "grammar": shipped_name(text) or migration.text_digest(text)}
        self._checkpoint, self._part, self._identity = (
            checkpoint,
            part,
            json.loads(json.dumps(named | dict(identity))),
        )
        for content in self._found(0)[0][:1] if checkpoint.resume else ():
            self.grammar = compile_grammar(Source(grammar.source.name, content["grammar"] or text))
            self.copies_rows = content["copies_rows"]

    def save(self, restart: int, state: State) -> None:
        path = self._path(restart)
        path.parent.mkdir(parents=True, exist_ok=True)
        content = {"identity": self._identity, "grammar": self.grammar.source.text, "state": state}
        content["copies_rows"] = self.copies_rows
        write_text(path, FORMAT.text({"sha256": digest(content), **content}, indent=None))

    def load(self, restart: int) -> State | None:
        if not self._checkpoint.resume:
            return None
        found, refusals = self._found(restart)
        states = [each["state"] for each in found if each["grammar"] in (None, self.grammar.source.text)]
        if refusals and not states:
            raise refusals[0]
        if not states:
            if restart == self._part == 0:
                logger.info("There is no checkpoint to resume, so the search starts afresh.")
            return None
        state = states[0]
        logger.info(f"Resuming after generation {len(state['hypervolume']) - 1}.")
        if restart:  # the fit may be stopped before this search's turn
            self.save(restart, state)
        return state

    def _found(self, restart: int) -> tuple[list[dict[str, Any]], list[ModelError]]:
        """The files that match, the furthest first, and why the others do not."""
        own, states, refusals = self._path(restart), [], []
        for path in filter(Path.exists, [own, *(Path(each, own.name) for each in self._checkpoint.earlier)]):
            try:
                states.append(self._matching(path))
            except ModelError as refusal:
                refusals.append(refusal)
        return sorted(states, key=lambda each: -len(each["state"]["hypervolume"])), refusals

    def _matching(self, path: Path) -> dict[str, Any]:
        content = _read(path)
        identity = migration.identity_for(content, self._bags)
        if changed := [name for name, value in self._identity.items() if identity.get(name) != value]:
            raise ModelError(f"Cannot resume from {path}: it was made with other {' and '.join(changed)}.")
        return content

    def _path(self, restart: int) -> Path:
        return Path(self._checkpoint.path) / f"search-{self._part}-{restart}.json"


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
    state = migration.state_for(state, space)
    version, words, gauss = state["random"]
    evolution.rng.setstate((version, tuple(words), gauss))
    evolution.archive, evolution.hall_of_fame = (
        evolution.score(
            [Tree.of(_node(space.language.options, node) for node in tree) for tree in state[name]]
        )
        for name in ("archive", "hall_of_fame")
    )
    evolution.hypervolume, evolution.cloud = list(state["hypervolume"]), list(state["cloud"])


def _stored(node: Node) -> Any:
    """A production's place in the grammar, and for a leaf, its value too."""
    return node.number if isinstance(node, Operator) else [node.maker.number, encode(node.value)]


def _node(options: Mapping[int, Any], stored: Any) -> Any:
    if isinstance(stored, int):
        return options[stored]
    number, value = stored
    kind = Span if options[number].role in ("window", "within") else Condition
    return Leaf(options[number], decode(value, kind) if isinstance(value, dict) else value)


def _read(path: Path) -> dict[str, Any]:
    try:
        content = FORMAT.read(path.read_bytes())
    except LaterVersionError as error:
        raise ModelError(f"{path} needs a later g3p. {error}") from None
    except ModelError:
        content = {}
    if content.pop("sha256", None) != digest(content) or set(content) != {
        "identity",
        "grammar",
        "copies_rows",
        "state",
    }:
        raise ModelError(f"{path} is damaged, or is no checkpoint. Run again without resuming.")
    return content
