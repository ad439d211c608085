"""Comparing two series of times on a machine whose own speed drifts."""
import math
import statistics
from typing import NamedTuple


class Ratio(NamedTuple):
    median: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.median:6.2f}x ({self.low:.2f} to {self.high:.2f})"


def paired(times: list[float], yardstick: list[float]) -> Ratio:
    """The median of the ratios within each round, and its 95% confidence interval.

    The interval is the sign test's, so it assumes no distribution. Below six rounds it is only
    the whole range.
    """
    ratios = sorted(taken / base for taken, base in zip(times, yardstick, strict=True))
    count, outer = len(ratios), 0
    while sum(math.comb(count, n) for n in range(outer + 2)) * 40 <= 2 ** count:
        outer += 1
    return Ratio(statistics.median(ratios), ratios[outer], ratios[-1 - outer])
