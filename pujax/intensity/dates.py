"""Reading the two ends of a stretch of dates. What could be read two ways is refused."""

import datetime
import re
from typing import Any

import numpy as np
import pandas as pd

TIME_UNITS = {"W": "week", "D": "day", "h": "hour", "min": "minute", "s": "second", "ms": "ms", "us": "µs", "ns": "ns"}
_THREE_NUMBERS = re.compile(r"\s*(\d\d?)[-/.](\d\d?)[-/.](\d+)")
_ADVICE = "write the year first, as in 2020-03-01"


def ends(lo: Any, hi: Any, zone: Any) -> tuple[pd.Timestamp, pd.Timestamp]:
    """An end with no zone is read on the clock of `zone`. Local time is `zone`'s, unless that is only UTC."""
    day_first = _day_first([end for end in (lo, hi) if isinstance(end, str)])
    stamps = []
    for end in lo, hi:
        ordered = isinstance(end, str) and _THREE_NUMBERS.match(end)
        stamp = (
            pd.to_datetime(end, dayfirst=day_first)
            if ordered
            else pd.Timestamp(str(end) if isinstance(end, str) else end)
        )
        if zone is not None and stamp.tz is None:
            stamp = stamp.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
        stamps.append(stamp if zone is None or str(zone) == "UTC" else stamp.tz_convert(zone))
    return stamps[0], stamps[1]


def handy_unit(length: float, time_unit: str) -> tuple[str, float]:
    """The longest unit of which a length holds two or more, in the plural; and how many of it make a `time_unit`."""
    counts = {name: pd.Timedelta(1, time_unit) / pd.Timedelta(1, unit) for unit, name in TIME_UNITS.items()}
    name = next((name for name, count in counts.items() if length * count >= 2 and name != "week"), "ns")
    return name + "s" * (len(name) > 2), counts[name]


def is_bare(end: Any) -> bool:
    """Is it a date with no time of day?"""
    if isinstance(end, np.datetime64):
        return bool(end.dtype == "M8[D]")
    return ":" not in end if isinstance(end, str) else type(end) is datetime.date


def zone_name(stamp: pd.Timestamp) -> str | None:
    """Of a zone with rules of its own. A fixed offset needs none, as the stamp's text holds it."""
    return getattr(stamp.tz, "key", None) or getattr(stamp.tz, "zone", None)


def _day_first(texts: list[str]) -> bool:
    found = [match.groups() for text in texts if (match := _THREE_NUMBERS.match(text))]
    if any(len(year) != 4 for *_, year in found):
        raise ValueError(f"{texts} is ambiguous without a year of four digits; {_ADVICE}")
    first, second = np.array([(int(a), int(b)) for a, b, _ in found]).reshape(-1, 2).T
    if (first != second).any() and (first > 12).any() == (second > 12).any():
        raise ValueError(f"{texts} is ambiguous, as the day or the month could come first; {_ADVICE}")
    return bool((first > 12).any())
