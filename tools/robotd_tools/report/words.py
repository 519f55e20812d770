"""Numbers as a reader wants them. NaN, a figure that the runs cannot give, is blank."""

import math
import time
from datetime import timedelta


def number(value: float, digits: int = 4) -> str:
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e7 else f"{value:.{digits}g}"


def span(low: float, high: float) -> str:
    """With enough digits to tell its ends apart."""
    if math.isnan(low):
        return ""
    digits = next((d for d in range(4, 10) if number(low, d) != number(high, d)), 4)
    return f"{number(low, digits)} to {number(high, digits)}"


def clock(epoch_s: float, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return time.strftime(form, time.localtime(epoch_s))


def lasting(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))) if math.isfinite(seconds) else "unknown"


def percent(share: float) -> str:
    if math.isnan(share):
        return ""
    return f"{100 * share:.2g}%" if 1e-6 < share < 0.1 else f"{share:.0%}"
