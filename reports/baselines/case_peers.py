"""Other people's learners of linked tables. It needs no g3p, so it can run in their environment.

Usage: python -m reports.baselines.case_peers LEARNER FOLDER. Prints the held-out figure, as the analyst's
script for that job has it, and the number of features used.
"""

import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import metrics

from reports.baselines import aggregates, relational

LATEST = 300  # rows of a history that Khiops is given, since it needs a copy for each case


class Rows(NamedTuple):
    table: pd.DataFrame  # with each row's `owner`, and its time in days as `when`
    owners: np.ndarray  # of the cases


class Job(NamedTuple):
    own: pd.DataFrame  # the cases' features, with their as-of in days as `when`
    rows: list[Rows]
    y: pd.Series
    train: np.ndarray


def of_cases(folder: Path) -> Job:
    rows, cases, train = aggregates.load(folder)
    ids, dated = pd.Index(cases["id"].unique()), "as_of" in cases
    own = cases.drop(columns=["id", "as_of", "label"], errors="ignore")
    table = rows.drop(columns=["id", "time"], errors="ignore").assign(owner=ids.get_indexer(rows["id"]))
    table["when"], own["when"] = (
        (relational.days(rows.time), relational.days(cases.as_of)) if dated else (0, 1)
    )
    return Job(own, [Rows(table, ids.get_indexer(cases["id"]))], cases["label"], train)


def of_database(database: relational.Database) -> Job:
    """The tables of rows that share a parent with the cases, each with its lookups."""

    def paths() -> Iterator[Rows]:
        for up in (link for link in database.links if link.child == "cases"):
            for down in (x for x in database.links if x.parent == up.parent and x.child != "cases"):
                table = database.columns(down.child, down).drop(columns=database.times.get(down.child, []))
                when = database.time(down.child).clip(-1e6)
                if np.isin(owners := database.follow(up), database.follow(down)).mean() > 0.01:
                    yield Rows(table.assign(owner=database.follow(down), when=when), owners)

    own = database.columns("cases").assign(when=database.time("cases"))
    return Job(own, list(paths()), database.cases["label"], database.train)


def plain(table: pd.DataFrame) -> pd.DataFrame:
    """With names that every tool takes, and without dates as text."""
    kept = [name for name, cells in table.items() if cells.dtype.kind != "O" or not relational.is_date(cells)]
    return table[kept].rename(columns=lambda name: name.replace(".", "_")).dropna(axis=1, how="all")


def khiops(job: Job, numeric: bool) -> tuple[Any, int]:
    from khiops.sklearn import KhiopsClassifier, KhiopsRegressor

    def history(rows: Rows, cases: np.ndarray) -> pd.DataFrame:
        table, now = (
            plain(rows.table).sort_values(["owner", "when"], kind="stable"),
            job.own["when"].to_numpy(),
        )
        owners, times, places = table.pop("owner").to_numpy(), table.pop("when").to_numpy(), []
        for case in cases:
            start, end = np.searchsorted(owners, rows.owners[case] + np.arange(2)) * (rows.owners[case] >= 0)
            stop = start + np.searchsorted(times[start:end], now[case])
            places.append(np.arange(max(start, stop - LATEST), stop))
        chosen, keys = np.concatenate(places), np.repeat(cases, list(map(len, places)))
        found = table.iloc[chosen].assign(case=keys, ago=now[keys] - times[chosen]).reset_index(drop=True)
        return found.astype({"message": "string"}) if "message" in found else found  # text, if it is long

    def tables(chosen: np.ndarray) -> dict[str, Any]:
        own = plain(job.own).drop(columns="when").reset_index(names="case")[chosen]
        others = {f"rows{n}": history(rows, np.flatnonzero(chosen)) for n, rows in enumerate(job.rows)}
        filled = {name: (table, ["case"]) for name, table in others.items()}
        return {"main_table": (own, ["case"]), "additional_data_tables": filled}

    model = (KhiopsRegressor if numeric else KhiopsClassifier)().fit(tables(job.train), job.y[job.train])
    found = model.predict(tables(~job.train)) if numeric else model.predict_proba(tables(~job.train))[:, 1]
    return found, model.model_report_.modeling_report.get_snb_predictor().variable_number


def fastprop(job: Job, numeric: bool) -> tuple[Any, int]:
    import getml

    def frame(name: str, table: pd.DataFrame, keys: list[str]) -> Any:
        table = plain(table).assign(when=table["when"] * 86400.0).astype(dict.fromkeys(keys, str))
        roles = {"join_key": keys, "time_stamp": ["when"], "target": ["label"] * ("label" in table)}
        others = table.columns.difference([*keys, "when", "label"])
        words = [each for each in others if table[each].dtype.kind == "O"]
        roles |= {"numerical": [each for each in others if each not in words]}
        roles |= {
            "text": [x for x in words if x == "message"],
            "categorical": [x for x in words if x != "message"],
        }
        table = table.astype(dict.fromkeys(words, object) | dict.fromkeys(roles["numerical"], float))
        return getml.DataFrame.from_pandas(table, name, roles=roles)

    getml.engine.launch(allow_push_notifications=False, launch_browser=False)
    try:
        getml.engine.set_project("peer")
        keys = {f"owner{n}": rows.owners for n, rows in enumerate(job.rows)}
        own = job.own.assign(**keys, label=job.y if numeric else 1.0 * (job.y == job.y.max()))
        train, test = (frame(n, own[x], list(keys)) for n, x in (("train", job.train), ("test", ~job.train)))
        others = {
            f"rows{n}": frame(f"rows{n}", x.table.query("owner >= 0"), ["owner"])
            for n, x in enumerate(job.rows)
        }
        model = getml.data.DataModel(train.to_placeholder("cases"))
        for key, (name, rows) in zip(keys, others.items(), strict=True):
            model.add(rows.to_placeholder(name))
            model.population.join(getattr(model, name), on=(key, "owner"), time_stamps="when", horizon=0.001)
        learner = getml.feature_learning.FastProp(
            loss_function="SquareLoss" if numeric else "CrossEntropyLoss"
        )
        boosting = getml.predictors.XGBoostRegressor if numeric else getml.predictors.XGBoostClassifier
        pipeline = getml.Pipeline(
            data_model=model, feature_learners=[learner], predictors=[boosting()], include_categorical=True
        )
        return pipeline.fit(train, others, check=False).predict(test, others)[:, 0], len(pipeline.features)
    finally:
        getml.engine.shutdown()


def main(learner: str, path: str) -> None:
    folder = Path(path)
    if cases := (folder / "rows.csv.gz").exists():
        job = of_cases(folder)
    else:
        job = of_database(
            relational.Database(
                *([folder] if (folder / "schema.toml").exists() else [folder.parent, folder.name])
            )
        )
    numeric = job.y.nunique() > 2
    with redirect_stdout(sys.stderr):
        found, features = {"Khiops": khiops, "getML": fastprop}[learner](job, numeric)
    error = metrics.r2_score if cases else metrics.mean_absolute_error
    print(
        json.dumps([(error if numeric else metrics.roc_auc_score)(job.y[~job.train], found), int(features)])
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
