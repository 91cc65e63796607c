"""Whether a column holds dates, times or a counter. Traffic never repeats them, so none is a feature."""

import re

import numpy as np

from reference.core.arrays import Floats

_DAY, _MONTH = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])"
_YEAR = r"(19|20)\d\d"
_MONTH_NAME = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_FORMS = (
    r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}",
    rf"{_YEAR}\. ?{_MONTH}\. ?{_DAY}\.?|{_DAY}\. {_MONTH}\. {_YEAR}|{_YEAR}年{_MONTH}月({_DAY}日)?",
    rf"{_DAY}[-/]{_DAY}[-/]\d\d|\d\d[-/]{_MONTH}[-/]{_DAY}",
    rf"(?=\d\d\.\d\d\.\d\d)({_DAY}\.{_DAY}\.\d\d|\d\d\.{_MONTH}\.{_DAY})",  # with fewer digits, it may be a version
    rf"{_YEAR}[01]\d[0-3]\d(?=[T _]\d)",
    rf"{_YEAR}([-/]{_MONTH}|-?W[0-5]\d(-?\d)?|[- ]?Q[1-4])$|{_MONTH}[-/]{_YEAR}$",
    rf"{_WEEKDAY}{_DAY}(st|nd|rd|th|\.)?[-/ ]?{_MONTH_NAME}[-/, ]*(\d\d|{_YEAR})",
    rf"{_WEEKDAY}{_MONTH_NAME}[-/ ]+({_DAY}(st|nd|rd|th)?[-/, ]+(\d\d:[\d:]+ (\w+ )?)?)?(\d\d|{_YEAR})",
    rf"{_YEAR}[-/ ]{_MONTH_NAME}([-/ ]{_DAY})?",
)
_DATE = re.compile(rf"({'|'.join(_FORMS)})([T ].*|[,:_] ?\d.*)?", re.IGNORECASE)
_TIME_NAME = re.compile(
    r"(?i:time|date|stamp|epoch|created|updated|(^|[^a-z])(ts|dt|at|on|day|month|period|when|seen)$)|[a-z](At|On|Ts)$"
)
_EPOCHS = [(1e9 * unit, 2.3e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]  # 2001 to 2042, in seconds to nanoseconds
_LEAST_STEPS, _WITH_TIME = 20, 0.98  # values of a counter, and its rank correlation with the time
_SPREADSHEET_DAYS = (36_526, 52_000)  # 2000 to 2042


def is_date(text: str) -> bool:
    """
    >>> [is_date(text) for text in ("04.02.25", "2/4/25 10:15", "04FEB2025:10:15", "Feb 4, 2025", "1.2.10", "may")]
    [True, True, True, True, False, False]
    """
    return len(text) < 60 and bool(_DATE.fullmatch(text))


def holds_dates(column: str, numbers: Floats) -> bool:
    """Such as 20250204, or the seconds since 1970. A form that amounts have too needs a name that says so."""
    known = numbers[np.isfinite(numbers)]
    if not len(known):
        return False
    is_named = bool(_TIME_NAME.search(column))
    is_compact = bool((known == known.round()).all()) and any(_are_days(known // unit) for unit in (1, 1e2, 1e4, 1e6))
    if (is_compact or _within(known, *_EPOCHS)) and (is_named or len(np.unique(known)) >= 5):
        return True
    is_short = _are_days(100 * known + 1) or (_are_days(2e7 + known) and known.min() > 1e5)  # 202502, or 250204
    return is_named and (is_short or _within(known, _SPREADSHEET_DAYS))


def follows_the_clock(numbers: Floats, times: Floats) -> str | None:
    """Why the column is a counter, if it is one. Without times, only the table's own order can show that."""
    from scipy.stats import rankdata

    known = np.isfinite(numbers)
    numbers, times = numbers[known], times[known]
    if len(np.unique(numbers)) < _LEAST_STEPS:
        return None
    if np.isnan(times).all():
        if (np.diff(numbers) > 0).all():
            return "it rises with every row, as a counter does. If the table is only sorted by it, shuffle it"
    elif np.ptp(times) and abs(np.corrcoef(rankdata(numbers), rankdata(times))[0, 1]) > _WITH_TIME:
        return "it follows the time, and traffic will leave its range"
    return None


def _are_days(numbers: Floats) -> bool:
    years, months, days = numbers // 10_000, numbers // 100 % 100, numbers % 100
    return _within(years, (1900, 2100)) and _within(months, (1, 12)) and _within(days, (1, 31))


def _within(numbers: Floats, *ranges: tuple[float, float]) -> bool:
    least, most = numbers.min(), numbers.max()
    return any(low <= least and most <= high for low, high in ranges)
