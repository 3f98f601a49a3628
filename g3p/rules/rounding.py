"""Short decimals for thresholds, chosen when a rule is made so that the printed rule is the rule."""


def shortest_between(low: float, high: float) -> float:
    """The shortest decimal in the middle half of the gap, so that low <= result < high.

    It is `low` itself only when the two are so close that no other float will do.
    """
    low, high = float(low), float(high)
    middle, reach = low / 2 + high / 2, high / 4 - low / 4  # divided first, so that nothing overflows
    if abs(middle) <= reach and low < 0 < high:
        return 0.0
    for digits in range(1, 18):
        rounded = float(f"{middle:.{digits}g}")
        if abs(rounded - middle) <= reach and low < rounded < high:
            return rounded
    return low
