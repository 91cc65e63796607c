"""How sure a counted share is."""

from scipy.special import betaincinv


def share_interval(fewest: float, most: float, count: float) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%, where between `fewest` and `most` of `count` records are hits.

    >>> [round(end, 3) for end in share_interval(0, 0, 100)]
    [0.0, 0.036]
    """
    return (
        float(betaincinv(fewest, count - fewest + 1, 0.025)) if fewest else 0.0,
        float(betaincinv(most + 1, count - most, 0.975)) if most < count else 1.0,
    )
