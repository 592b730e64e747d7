"""Whether a matrix mixes a signal's entries as a random one does.

The theory and message passing see a matrix through its spectrum alone. That is sound when each column has
the same strength and overlaps all the others a little, and none of them a lot.
"""

import numpy as np

from ..arrays import energy, probe_rng
from .core import Operator, Product
from .resolvent import Resolvent

_PROBED_COLUMNS = 24
_MAX_SPREAD = 0.15  # of the columns' strengths, beyond what sampling explains
_MAX_PEAKEDNESS = 12.0  # the kurtosis of a column's overlaps, which is 3 for a random matrix
_MAX_IMBALANCE = 0.25


def mixing_fault(resolvent: Resolvent, basis: Operator | None = None, blocks: int = 1) -> str | None:
    """Why the spectrum does not describe this matrix, or None if it does.

    A signal whose `blocks` differ also needs each column to overlap its own block as much as the rest.
    """
    operator = resolvent.operator if basis is None else Product(resolvent.operator, basis)
    m, n = operator.shape
    if resolvent.typical == 0:
        return "it is zero"
    probed = probe_rng().choice(n, min(n, _PROBED_COLUMNS), replace=False)
    strengths, peakedness, own_share = [], [], []
    for group in np.array_split(probed, min(probed.size, -(-n // 2**13))):
        # Whitened, so that a common mean or an uneven spectrum is not mistaken for structure.
        whitened = resolvent.solve(
            operator.columns(group), np.full(group.size, resolvent.typical), accuracy=1e-3
        )
        for column, overlaps in zip(group, operator.backward(whitened), strict=True):
            strengths.append(overlaps[column].real)
            overlaps[column] = 0
            if energy(overlaps) > 1e-8 * strengths[-1] ** 2:
                power = np.abs(overlaps) ** 2 / energy(overlaps)
                peakedness.append(n * (power @ power))
                own_share.append(power[np.arange(n) * blocks // n == column * blocks // n].sum())
    spread = np.std(strengths) / max(np.mean(strengths), 1e-300)
    if not any(strengths) or spread > _MAX_SPREAD + 2 / np.sqrt(m):
        return f"its columns differ in strength by {spread:.0%}"
    if peakedness and np.mean(peakedness) > _MAX_PEAKEDNESS:
        return f"each column overlaps mostly with only about {n / np.mean(peakedness):.0f} others"
    if own_share and abs(np.mean(own_share) * blocks - 1) > _MAX_IMBALANCE:
        return "its columns are grouped like the signal's blocks"
    return None
