"""The chance of each pair, when rows and columns go together one to one. It is compiled."""

import math

from lewis_env.checks import Floats

SPAN = 25.0  # no pair is ruled out by more than this, in natural logarithms
ROUNDING = 1e-12


def pair(
    evidence: Floats,
    rows: int,
    columns: int,
    unpaired: float,
    passes: int,
    chances: Floats,
    claims: Floats,
    work: Floats,
) -> float:
    """Fill `chances[row, column]`, where a pairing weighs exp(the sum of its pairs' evidence).

    A row without a column weighs `unpaired`. Exact chances take exponential time, so rows and
    columns pass messages (belief propagation). `claims[column]` becomes the inverse of the chance
    that no row takes the column.

    Returns the logarithm of the mean weight, if each row chose on its own.
    """
    weights, free, odds, alone = work[0], work[1], work[2], work[3]
    log_mean = 0.0
    for column in range(columns):
        claims[column] = 1.0
    for row in range(rows):
        top, total = evidence[row, 0], 0.0
        for column in range(columns):
            top = max(top, evidence[row, column])
        for column in range(columns):
            weights[row, column] = math.exp(max(evidence[row, column] - top, -SPAN))
            free[row, column] = 1.0
            total += weights[row, column]
        # Evidence against every column must not free a row, or it could take all blame for good.
        alone[row, 0] = unpaired * math.exp(min(-top, 0.0))
        log_mean += top + math.log(total / columns)

    # A message that went further than there are columns would count some evidence twice.
    for still_to_pass in range(min(passes, columns - 1), -1, -1):
        for row in range(rows):
            total = alone[row, 0]
            for column in range(columns):
                total += weights[row, column] * free[row, column]
            scale = 1 / total
            for column in range(columns):
                weight = weights[row, column] * scale
                chances[row, column] = share = weight * free[row, column]
                odds[row, column] = weight / (1 + ROUNDING - share)  # were the column free
        if not still_to_pass:
            break
        for column in range(columns):
            total = 1.0
            for row in range(rows):
                total += odds[row, column]
            for row in range(rows):
                free[row, column] = 1 / max(total - odds[row, column], 1.0)
            claims[column] = total
    return log_mean
