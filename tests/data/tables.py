"""Small tables for the readers' tests, and a plain form in which to compare what was read."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd

from g3p.data.reading import Options, Training, read, read_like

CLEAN = """bag,dose,mass,country,label
007,1.5,1200.25,NA,yes
007,-0.25,980,Côte d’Ivoire,yes
7,,15300.5,Co,no
7,2.75,40,CO,no
Mü 3,3,7.125,NA,no
"""
CLEAN_CONTENT = {
    "ids": ["007", "7", "Mü 3"],
    "sizes": [2, 2, 1],
    "y": ["yes", "no", "no"],
    "dose": [1.5, -0.25, None, 2.75, 3.0],
    "mass": [1200.25, 980.0, 15300.5, 40.0, 7.125],
    "country": ["NA", "Côte d’Ivoire", "Co", "CO", "NA"],
}
AWKWARD = [
    *(
        "and",
        "2nd dose",
        "a<b",
        "it's",
        "größe",
        "$x^$",
        "</script>",
        "猫",
        'say "so"',
        "a,b",
        "a;b",
        "50% of",
    ),
    *(
        "{x}",
        "back\\slash",
        "end\\",
        "two\nlines",
        "tab\there",
        "@data",
        "NA",
        "Co",
        "CO",
        "a|b",
        "x:y",
        "e.g.",
    ),
]


def content(bags, y):
    cells = {
        name: [None if pd.isna(cell) else cell for cell in column] for name, column in bags.to_frame().items()
    }
    labels = None if y is None else y.tolist()
    return {"ids": bags.ids.tolist(), "sizes": bags.sizes.tolist(), "y": labels} | cells


def excluded(bags):
    """The values of each excluded column of the rows."""
    own = (each for each in bags.exclusions if each.scope == "row" and each.table == bags.table)
    return {each.name: list(each.decoded(bags.values(each.name))) for each in own}


def model_of(path, needs, **options):
    bags, y = read(path, **options)
    return SimpleNamespace(
        schema=bags.columns,
        columns=needs,
        classes=tuple(sorted(set(y.tolist()), key=lambda label: label == bags.positive)),
        tabular=bags.tabular,
        origin=SimpleNamespace(reading=json.loads(json.dumps(bags.reading)), versions={}),
    )


def awkward_frame(seed, words=AWKWARD):
    """Bags with odd names and levels, gaps, and numbers that need all their digits."""
    random = np.random.default_rng(seed)
    sizes = random.integers(5, 9, size=6)
    rows, names = sizes.sum(), random.permutation(words).tolist()
    frame = pd.DataFrame({"bag": np.repeat(names[:6], sizes)})
    for name in names[6:9]:
        numbers = random.normal(size=rows) * 10.0 ** random.integers(-12, 12, size=rows)
        frame[name] = np.where(random.random(rows) < 0.2, random.choice([0, np.nan], rows), numbers)
    for name in names[9:11]:
        frame[name] = random.choice(np.array([*random.choice(words, 3).tolist(), None]), rows)
    classes = random.choice([word for word in words if word not in ("CO", "NA")], 2, replace=False)
    frame["label"] = np.repeat(classes[[0, 1, 0, 1, 1, 0]], sizes)
    return frame


def read_for(model, source, *, need_labels=False, needed=None, **keywords):
    needed = model.columns if needed is None else needed
    return read_like(Training.behind(model), source, Options(**keywords), needed, need_labels)
