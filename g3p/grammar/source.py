"""Finding a grammar's text, by path or by the name of a shipped one."""

import os
from dataclasses import dataclass
from pathlib import Path

from g3p.errors import GrammarError, suggestion

MAX_BYTES = 200_000


@dataclass(frozen=True)
class Source:
    name: str
    text: str

    def error(self, line: int | None, cause: str) -> GrammarError:
        return GrammarError(f"{self.name}, line {line}: {cause}" if line else f"{self.name}: {cause}")


def read_source(grammar: str | os.PathLike[str]) -> Source:
    path = _locate(Path(grammar))
    if path.stat().st_size > MAX_BYTES:
        raise GrammarError(f"{grammar}: a grammar may have at most {MAX_BYTES:,} bytes.")
    try:
        return Source(str(grammar), path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise GrammarError(
            f"{grammar}, line {line}: this is not UTF-8 text. Save the file as UTF-8."
        ) from None


def shipped() -> dict[str, Path]:
    """The grammars that come with g3p: in the package of a wheel, and beside it in a checkout."""
    here = Path(__file__).parent
    folder = here / "shipped" if (here / "shipped").is_dir() else here.parents[1] / "grammars"
    return {path.stem: path for path in sorted(folder.glob("*.lark"))}


def _locate(path: Path) -> Path:
    if path.is_file():
        return path
    known = shipped()
    if path.stem in known and path.suffix in ("", ".lark") and path.parent in (Path(), Path("grammars")):
        return known[path.stem]
    raise GrammarError(
        f"There is no grammar file {str(path)!r}, and the shipped grammars are {', '.join(known)}."
        + suggestion(path.stem, known)
    )
