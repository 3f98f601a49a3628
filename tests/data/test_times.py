import numpy as np
import pandas as pd
import pytest

from g3p.data.reading import read
from g3p.errors import DataError

pytestmark = pytest.mark.filterwarnings("error::g3p.errors.G3PWarning")

SECONDS = np.sort(np.random.default_rng(0).integers(0, 400 * 86400, 60))
MOMENTS = pd.Series(pd.Timestamp("2023-11-01") + pd.to_timedelta(SECONDS, "s"))
ZONED = MOMENTS.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin")


def bags_at(times, **options):
    return read(pd.DataFrame({"bag": 1, "t": times}), time="t", label="none", **options)[0]


def ticks(moments):
    return moments.to_numpy("M8[us]").view(np.int64).tolist()


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S,000", "%Y-%m-%d %H:%M:%S UTC"),
        *("%Y/%m/%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%y, %H:%M:%S"),
        *(
            "%d-%b-%y %H:%M:%S",
            "%B %d, %Y at %I:%M:%S%p",
            "%a, %d %b %Y %H:%M:%S GMT",
            "%a %b %d %H:%M:%S %Y",
        ),
        *("%d/%b/%Y:%H:%M:%S +0000", "%Y%m%dT%H%M%S"),
    ],
)
def test_a_moment_is_the_same_however_it_is_written(form):
    assert bags_at(MOMENTS.dt.strftime(form)).times.tolist() == ticks(MOMENTS)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y%m%d", "%d %B %Y", "%m-%d-%Y", "%d. %m. %Y"])
def test_a_day_begins_at_midnight(form):
    assert bags_at(MOMENTS.dt.strftime(form)).times.tolist() == ticks(MOMENTS.dt.floor("D"))


@pytest.mark.parametrize(
    "times",
    [
        MOMENTS.astype("M8[s]"),
        MOMENTS.astype(object),
        ZONED,
        ZONED.astype(str),
        *(ZONED.dt.strftime(form) for form in ("%d.%m.%Y %H:%M:%S %Z", "%b %d %Y %H:%M:%S GMT%z")),
    ],
)
def test_typed_and_zoned_times_are_in_utc(times):
    assert bags_at(times).times.tolist() == ticks(MOMENTS)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2024-01-31 02:30:00.000000 PM +01:00", "2024-01-31 13:30"),
        ("2024-01-31+01:00", "2024-01-30 23:00"),
        ("2024-01-31-05:00", "2024-01-31 05:00"),
        ("2024-01-31 14.30", "2024-01-31 14:30"),
        ("2024-01-31 2pm", "2024-01-31 14:00"),
        ("31.01.2024 14h30", "2024-01-31 14:30"),
        ("31-JAN-24 02.30.05.250000 PM", "2024-01-31 14:30:05.25"),
        ("2024-01-31-14.09.42.000000", "2024-01-31 14:09:42"),
        ("20240131-14:9:4", "2024-01-31 14:09:04"),
        ("20240131-14:9:4:6", "2024-01-31 14:09:04.006"),
        ("2024-01-31T14", "2024-01-31 14:00"),
        ("2024-01-31 14:30:00+0530", "2024-01-31 09:00"),
        ("2024-01-31 14:30:00-05", "2024-01-31 19:30"),
        ("2024-W05-3", "2024-01-31"),
        ("Q2 2024", "2024-04-01"),
    ],
)
def test_no_part_of_a_time_is_lost(written, meant):
    assert bags_at([written]).times.tolist() == [pd.Timestamp(meant).value // 1000]


def test_a_day_that_could_be_a_month_needs_an_option():
    days = ["01/02/2024", "03/01/2024"]
    with pytest.raises(DataError, match=r"row \d: .* ambiguous.*--date-order dmy or --date-order mdy"):
        bags_at(days)
    assert bags_at(days, date_order="dmy").source_rows.tolist() == [1, 0]
    assert bags_at(days, date_order="mdy").source_rows.tolist() == [0, 1]
    assert bags_at([*days, "13/01/2024"], as_of="01/02/2024").source_rows.tolist() == [1, 2]
    with pytest.raises(DataError, match="--date-order ymd"):
        bags_at(["24-01-15"])


@pytest.mark.parametrize(
    "odd",
    [
        "02/13/2024",
        "31/02/2024",
        "soon",
        "Jan 5 10:00:00",
        "10:30",
        "14/01/2024 25:00",
        "2024-01-05 10:00 IST",
    ],
)
def test_what_is_no_date_is_refused_by_row(odd):
    with pytest.raises(DataError, match=f"row 3: column 't' holds '{odd}', which is not a date"):
        bags_at(["13/01/2024", "14/01/2024", odd])


@pytest.mark.parametrize(
    ("times", "as_of"),
    [([0.1, 0.2, 0.1 + 0.2], 0.3), ([-2, -1, 0], "0"), (1_700_000_000_000 + np.arange(3), 1.7e12 + 2)],
)
def test_plain_numbers_are_exact(times, as_of):
    bags = bags_at(times, as_of=as_of)
    assert bags[0]["t"].tolist() == list(times[:2])
    assert bags.as_of[0] - bags.times[1] == bags.time.clock.ticks(times[1] - times[0])
