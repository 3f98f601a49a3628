"""Fuzz the parsers of rules, cards, grammars, schemas and model files.

    python scripts/fuzz.py --minutes 60 --out findings

Each input is a valid one with a few random changes. It must give a `G3PError`, or else a result that can be
printed and read back, within the limits on time and memory. The shortest input for each other outcome is
written to the folder, and belongs in tests/test_malformed.py once it is mended. This needs Linux.
"""

import json
import random
import re
import resource
import signal
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from g3p.data.database.schema import Facts, Schema, plan_joins
from g3p.errors import G3PError
from g3p.export.formats import export
from g3p.grammar.notation import shipped
from g3p.grammar.productions import load_grammar
from g3p.models.card_text import is_card
from g3p.models.storage import load_model
from g3p.rules.parsing import parse_rule, read_rule

STORED = Path(__file__).parents[1] / "tests" / "stored"
CPU_SECONDS = 5
MEMORY = 2**30  # beyond what the libraries take when idle

TOKEN = re.compile(r'\s+|\w+(?:\.\d+)?|"[^"\n]*"|.', re.DOTALL)
NUMBERS = [0, -1, 1, 0.5, -0.0, 1e-320, 1e308, -1e308, 2**31, 2**63, 10**30, 10**400]
TEXTS = ["", " ", "\0", "\n", "\r", "\\", '"', "'", "#", "%", "²", "٣", "İ", "\u2028", "\ufeff", "nan", "inf"]
ODD_TOKENS = [*map(str, NUMBERS), *TEXTS, "1e999", "9" * 5000, "\\ud800", "{0}", "(", ")", "[", "{", ","]
ODD_VALUES = [*NUMBERS, *TEXTS, "\ud800", None, True, [], {}, [[]], [None], float("nan")]

RULES = [
    "COUNT OF DISTINCT store (IN THE LAST 90 DAYS) >= 3 OR SHARE OF trips (WHERE coupon > 0) > 25%",
    "DAYS SINCE LAST row (WHERE fuel > 0) > 30 AND MEAN OF position (IN THE LAST 10 ROWS) <= 5",
    "IF payments / MEAN OF trans.balance > 0.3 AND YEARS SINCE born < 40 THEN bad ELSE good",
    "SOME purchases HAS product.department = FUEL AND HOUR OF time >= 22 AND spend / items > 20",
]
CARDS = [
    """Scorecard for yes, against no
    1 BY COUNT OF rows (IN THE LAST 90 DAYS)
        +5  0 to 2
        +2  3 to 10
         0  11 or more, or missing
    2 BY MEAN OF spend
         0  up to 14
        +3  over 14 to 20.5
        +4  over 20.5
        +5  missing
    3 +1 IF SOME row HAS fuel > 0 AND spend < 5
    Cut-off: a total of 4 or more means yes, and less means no.
    Log-odds: -2 + 0.5 × total""",
    """Scorecard for cost
    BY region
        +1.5  north, "south, east"
        -2    any other
    BY score
        -1  -9
         0  up to 60, or missing
        +2  over 60
    Base value: 10
    Range: 0 to 20""",
]
SCHEMAS = [
    """links = ["cases.id -> stays.id", "labs.stay -> stays.id", "stays.ward+site -> wards.ward+site",
             "moves.stay -> stays.id", "moves.source -> wards.id", "moves.target -> wards.id",
             "wards.parent -> wards.id"]
    depth = 3
    time_unit = "minutes"
    ignore = ["labs.nurse"]
    times = {labs = "time", moves = "time"}
    types = {labs.result = "number"}
    missing = {"labs.result" = [-1, "none"]}
    special = {stays.score = [-9, -8.5]}""",
    'links = ["cases.account -> accounts.id", "trans.account -> accounts.id"]',
]


class TooSlow(BaseException):
    pass


def check_rule(path):
    rule = read_rule(path)
    reads_back(rule, lambda: parse_rule(str(rule)))


def check_model(path):
    model = load_model(path)
    text, saved = export(model, "text"), path.with_name("saved.json")
    saved.write_text(export(model, "json"), "utf-8")
    reads_back(text, lambda: export(load_model(saved), "text"))
    with suppress(G3PError):  # it may hold what an export cannot
        compile(export(model, "python"), "exported.py", "exec")
        export(model, "sql", scores=True)


def check_schema(path):
    schema = Schema.load(path).for_cases()
    plan_joins(schema, lambda link: Facts(1, 1, 1, 1, link.child == "cases"))


def reads_back(expected, read):
    try:
        found = read()
    except G3PError as error:
        raise AssertionError(f"What was written cannot be read: {error}") from None
    assert found == expected, "What was written reads back as something else."


def mutated_text(rng, samples):
    tokens = TOKEN.findall(rng.choice(samples))
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        others = TOKEN.findall(rng.choice(samples))
        start, other = rng.randrange(len(tokens) + 1), rng.randrange(len(others))
        stop = start + rng.choice([0, 1, 1, 1, 2, 3, 10])
        tokens[start:stop] = rng.choice(
            [
                [],
                [rng.choice(ODD_TOKENS)],
                others[other : other + rng.choice([1, 1, 3, 20])],
                tokens[start:stop] * rng.choice([2, 2, 2, 30, 30, 3000]),
            ]
        )
    return "".join(tokens)


def mutated_json(rng, samples):
    """Changes to values get past the JSON parser, which is not ours."""
    document = json.loads(rng.choice(samples))
    document.pop("digests", None)  # or an edit would have its figures dropped unread
    places = list(places_in(document))
    for holder, key in rng.sample(places, rng.choice([1, 1, 2])):
        other, other_key = rng.choice([each for each in places if each[1] == key] + rng.sample(places, 3))
        holder[key] = rng.choice([json.loads(json.dumps(other[other_key])), rng.choice(ODD_VALUES)])
    holder, key = rng.choice(places)
    if rng.random() < 0.3:
        del holder[key]
    return json.dumps(document)


def places_in(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places_in(value[key])


def parsers():
    """For each parser: the name of its file, the maker of its inputs, and its check."""
    files = sorted(set(STORED.glob("models_v*/*.json")) - set(STORED.glob("*/index.json")))
    models = list(map(load_model, files))
    rules = RULES + [str(rule) for model in models for rule in getattr(model, "rules", ())]
    texts = [export(model, "text") for model in models]
    texts += [path.read_text("utf-8") for path in sorted(STORED.glob("cards_v*/*.txt"))]
    cards = CARDS * 20 + [re.sub(r"(?m)^#.*\n", "", text) for text in texts if is_card(text)]
    documents = [path.read_text("utf-8") for path in files] + [export(model, "json") for model in models]
    grammars = [re.sub(r"(?m)^//.*\n", "", path.read_text("utf-8")) for path in shipped().values()]
    return {
        "rule.txt": (partial(mutated_text, samples=rules), check_rule),
        "card.txt": (partial(mutated_text, samples=cards), check_model),
        "grammar.lark": (partial(mutated_text, samples=grammars), load_grammar),
        "schema.toml": (partial(mutated_text, samples=SCHEMAS), check_schema),
        "model.json": (partial(mutated_json, samples=documents), check_model),
    }


def outcome(check, path):
    """Whether the file was read or refused; or else a name for the fault, and its traceback."""
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    try:
        check(path)
    except G3PError:
        return "refused", ""
    except (Exception, TooSlow) as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if "/g3p/" in each.filename]
        where = f"{Path(frames[-1].filename).stem}.{frames[-1].name}" if frames else str(error)[:60]
        return re.sub(r"[^\w.]+", "-", f"{type(error).__name__} {where}"), traceback.format_exc(-12)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "read", ""


def limit_resources():
    def interrupt(*_):
        raise TooSlow

    signal.signal(signal.SIGPROF, interrupt)
    idle = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (idle + MEMORY, idle + MEMORY))


@click.command(help=__doc__.partition("\n")[0], context_settings={"show_default": True})
@click.option("--minutes", default=60.0, help="How long to run. The parsers share the time evenly.")
@click.option("--seed", default=0)
@click.option("--out", type=click.Path(path_type=Path), default="findings", help="The folder for findings.")
def main(minutes, seed, out):
    warnings.simplefilter("ignore")
    rng, end, targets = random.Random(seed), time.monotonic() + 60 * minutes, parsers()
    spent, counts = dict.fromkeys(targets, 0.0), {name: Counter() for name in targets}
    limit_resources()
    with TemporaryDirectory() as scratch:
        while time.monotonic() < end:
            name, start = min(spent, key=spent.get), time.process_time()
            make, check = targets[name]
            (path := Path(scratch, name)).write_bytes(content := make(rng).encode(errors="surrogatepass"))
            kind, trace = outcome(check, path)
            counts[name][kind] += 1
            spent[name] += time.process_time() - start
            kept = out / kind / name
            if trace and (not kept.exists() or len(content) < kept.stat().st_size):
                kept.parent.mkdir(parents=True, exist_ok=True)
                kept.write_bytes(content)
                kept.with_name(f"{name}.log").write_text(trace, errors="backslashreplace")
    for name, found in counts.items():
        click.echo(f"{name}: {found.total():,} inputs in {spent[name]:.0f} CPU seconds: {dict(found)}")
    raise SystemExit(any(found.keys() - {"read", "refused"} for found in counts.values()))


if __name__ == "__main__":
    main()
