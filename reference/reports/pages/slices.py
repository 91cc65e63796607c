"""What a slice search found, in words."""

from reference.reports.pages.tables import percent
from reference.reports.slices.conditions import Slices


def about_slices(slices: Slices, rows: str = "labeled records") -> str:
    if slices.found:
        first, count = slices.found[0], len(slices.found)
        opening = "One slice has more errors than the rest:" if count == 1 else f"Of {count} weak slices, the first is"
        return (
            f"{opening} {first.description}. It holds {percent(first.share)} of the {rows}, and its error is "
            f"{percent(first.error)}, against {percent(first.error_elsewhere)} elsewhere."
        )
    unknown = "Whether some slice has more errors than the rest is not known"
    if not slices.rows:
        return f"{unknown}: there are no {rows} to search."
    if not slices.columns:
        return f"{unknown}: no column of numbers or categories varies in the {slices.rows:,} {rows}."
    if slices.too_few:
        return f"{unknown}: {slices.errors:,} errors in {slices.rows:,} {rows} are too few to tell."
    return f"No slice with clearly more errors was found in {slices.rows:,} {rows} and {slices.columns:,} columns."
