"""From a sample of errors to the level that a stated share of fresh draws stay within."""

import numpy as np
from scipy.special import stdtrit

from ..experiments.trials import FARTHEST_DB


def confident_level(levels: np.ndarray, confidence: float, examples: int | None = None) -> float:
    """The `confidence` quantile of a fresh draw's level, allowing for how little the sample shows.

    The draws take turns among so many `examples`, if they are not all new signals. A single example is
    taken to be the signal itself, so only the matrix and the noise vary.
    """
    count = levels.size if examples in (None, 1) else min(examples, levels.size)
    # Among k signals a fresh one is the worst with chance 1 / (k + 1), and a rank has a sampling error too.
    margin = max(confidence / count, (confidence * (1 - confidence) / count) ** 0.5)
    level = float(np.quantile(levels, confidence + min(margin, 0.75 * (1 - confidence))))
    if count < 2 or count / (count + 1) >= confidence + margin / 2:
        return level
    # Too few to reach into the tail, so Student's prediction bound extends them (Geisser, 1993).
    each = np.array([np.median(levels[turn::count]) for turn in range(count)])
    jitter = np.median((levels - np.resize(each, levels.size)) ** 2)
    each = each[each > -FARTHEST_DB]  # a blank or exact draw says nothing of how the others spread
    if (count := each.size) < 2:
        return level
    variance = each.var(ddof=1) + jitter
    return max(
        level, float(each.mean() + stdtrit(count - 1, confidence) * (variance * (1 + 1 / count)) ** 0.5)
    )
