"""Run one study: `python -m reports STUDY`. reports/README.md lists them."""

import argparse
import importlib
from pathlib import Path

from reports.harness import HERE, Study


def main() -> None:
    parser = argparse.ArgumentParser("python -m reports", description=__doc__)
    parser.add_argument("study", choices=sorted(path.parent.name for path in HERE.glob("*/study.py")))
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of the public data")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="the learners or parts to run; else all")
    parser.add_argument("--fresh", action="store_true", help="first drop what is saved of those")
    parser.add_argument("--repeats", type=int, help="of the folds or timings, for other than the study's own")
    parser.add_argument("--jobs", type=int, default=1, help="processes that run folds")
    parser.add_argument("--peers", type=Path, help="the Python that has other people's learners")
    parser.add_argument("--release", type=Path, help="the Python that has an earlier release, to time beside")
    options = vars(parser.parse_args())
    name, fresh, only = options.pop("study"), options.pop("fresh"), options.pop("only")
    module = importlib.import_module(f"reports.{name}.study")
    if unknown := set(only or ()) - set(module.NAMES):
        parser.error(f"{name} has no {unknown.pop()!r}, only: {', '.join(module.NAMES)}")
    study = Study(name, tuple(only or module.NAMES), **options)
    if fresh:
        study.forget()
    try:
        module.run(study)
    except KeyboardInterrupt:
        raise SystemExit("Interrupted. The same command, without --fresh, goes on from here.") from None


if __name__ == "__main__":
    main()
