"""How many lines each signal has: they are added one by one, and then the weakest are taken away again.

Adding follows Newtonised orthogonal matching pursuit (Mamandipoor, Ramasamy and Madhow, 2016). It goes on
past lines that seem faint, since while others are missing the noise looks larger than it is.
"""

import numpy as np
import scipy.fft

from ...arrays import TINY, cast, energy, probe_rng
from .fit import DECAY, Fit
from .record import Record

MOST_LINES = 24
_READINGS_A_LINE, _LEAST_SPARE = 5, 4  # real readings
_PRICE = 7.0  # nats for a line, beyond the log n of its place: noise then adds one to about 1 record in 100
_PATIENCE = 6  # lines that do not pay their price, in a row
_FOLDS = np.array([0, 3, 12, 48])  # e-folds over the record, of the decays that are searched
_OVERSAMPLING = 3
# With no more real readings than this, the first picks may be wrong, so the search is tried several ways.
_CROWDED = 128
_TRIES, _ROUNDS, _FEW_SIGNALS = 16, 3, 4
_JITTER = 0.12  # the spread of the random factor on each match
_EXPLAINED = 2e-3  # of the readings' energy: what is left hides no line that another search would find
_ROUGH_STEPS, _STEPS = 4, 30
_HOPELESS = 12.0  # nats behind the best order
_WILD = 0.5  # of the misfit, in one reading
_EXACT = 1e-24  # of the readings' energy: the rest is rounding


class Orders:
    """`best` has each signal's amplitudes and poles. A known `noise_var` ends the search sooner."""

    def __init__(
        self, record: Record, readings: np.ndarray, noise_var: float | None, is_thorough: bool
    ) -> None:
        self.record, self._price, self._rng = record, np.log(record.n) + _PRICE, probe_rng()
        count, self._size = readings.view(float).shape
        self._most = int(np.clip((self._size - _LEAST_SPARE) // _READINGS_A_LINE, 0, MOST_LINES))
        self._floor = _EXACT * energy(readings) + TINY
        # What noise alone would leave in each real reading, and more by chance.
        self._quiet = (noise_var or 0) * readings.shape[1] / self._size * (1 + 3 * (2 / self._size) ** 0.5)
        self._misfits, self._least = np.full((count, self._most + 1), np.inf), np.full(count, np.inf)
        self.best = [np.empty((0, 2), complex)] * count
        self._search(
            Fit.at(record, np.empty((count, 0, 2), complex), readings), np.arange(count), is_bold=False
        )
        if is_thorough and self._size <= _CROWDED and count <= _FEW_SIGNALS:
            for signal, own in enumerate(readings):
                self._try_again(signal, np.repeat(own[None], _TRIES, axis=0))

    def _try_again(self, signal: int, readings: np.ndarray) -> None:
        """From random halves of the best lines, while much is unexplained and the last round gained."""
        for _ in range(_ROUNDS):
            lines, misfits, cost = self.best[signal], self._misfits[signal], self._least[signal]
            if misfits[len(lines)] < max(self._quiet * self._size, _EXPLAINED * misfits[0]):
                return
            halves = self._rng.random((_TRIES, len(lines))).argsort()[:, : len(lines) // 2]
            self._search(Fit.at(self.record, lines[halves], readings), np.full(_TRIES, signal), is_bold=True)
            if self._least[signal] > cost - 1:
                return

    def _counts(self, signals: np.ndarray) -> np.ndarray:
        return np.array([len(self.best[at]) for at in signals])

    def _search(self, fit: Fit, signals: np.ndarray, is_bold: bool) -> None:
        """A bold search picks with some chance, and holds the decays at 0 until it has all its lines."""
        self._note(fit, signals)
        while signals.size and fit.count < self._most:
            fit = self._with_another(fit, is_bold)
            self._note(fit, signals)
            behind = fit.count - self._counts(signals)
            is_quiet = fit.misfit < self._quiet * fit.spare
            ends = behind >= np.where(is_quiet, 1, _PATIENCE * (1 + is_bold))
            ends |= (fit.misfit < self._floor[signals]) | (fit.count == self._most)
            self._prune(fit[ends], signals[ends])
            fit, signals = fit[~ends], signals[~ends]

    @property
    def doubt(self) -> np.ndarray:
        """The readings' energy that other likely orders explain otherwise, or that may be missed lines."""
        costs = self._cost(self._misfits, np.arange(self._misfits.shape[1]))
        weights = np.exp(self._least[:, None] - costs)
        left = self._misfits[np.arange(len(costs)), costs.argmin(axis=1)]
        differences = np.abs(np.where(weights > 0, self._misfits, 0) - left[:, None])
        others = np.average(differences, axis=1, weights=weights)
        # Too many lines for the readings look like noise. The more is left unexplained, the likelier that is.
        crowding = min(_CROWDED / self._size, 1) ** 2 * np.sqrt(left / self._misfits[:, 0])
        return others + np.maximum(left - self._quiet * self._size, 0) * (1 if self._quiet else crowding)

    def _cost(self, misfit: np.ndarray, count: np.ndarray | int) -> np.ndarray:
        """Minus the log evidence. A line is worth less where few readings are left to show the noise."""
        crowding = self._size / (self._size - 4 * np.arange(1, self._misfits.shape[1]))
        return self._size / 2 * np.log(misfit) + self._price * np.r_[0, np.cumsum(crowding)][count]

    def _note(self, fit: Fit, signals: np.ndarray) -> np.ndarray:
        """Keep the fits that are the best so far. Gives how far each is behind."""
        misfit = fit.misfit
        # Lines that cancel can mimic a wild reading, and swing between the samples. So it may be set aside.
        is_wild = np.max(np.abs(fit.residual), axis=1) ** 2 > _WILD * misfit
        if fit.count and is_wild.any():
            tamed = fit[is_wild].misfit_without_the_worst(self.record) * np.exp(2 * self._price / fit.spare)
            misfit[is_wild] = np.minimum(misfit[is_wild], tamed)
        misfit = np.maximum(misfit, self._floor[signals])
        costs = self._cost(misfit, fit.count)
        np.minimum.at(self._misfits[:, fit.count], signals, misfit)
        np.minimum.at(self._least, signals, costs)
        behind = costs - self._least[signals]
        for at, values in zip(signals[behind == 0], fit.values[behind == 0], strict=True):
            self.best[at] = values
        return behind

    def _with_another(self, fit: Fit, is_bold: bool) -> Fit:
        """The line on a fine grid that best matches the residual joins the others, and all are refined."""
        record, n = self.record, self.record.n
        decays = np.zeros(1) if is_bold else _FOLDS[n / 4 >= _FOLDS] / n
        windows = np.exp(-decays[:, None] * np.arange(n))
        windows /= np.sqrt(windows**2 @ record.coverage + TINY)[:, None]
        back = record.operator.backward(fit.residual)
        back /= np.sqrt(energy(back) + TINY)[:, None]
        size = 2 * scipy.fft.next_fast_len(_OVERSAMPLING * n // 2, True)  # even, for the Nyquist frequency
        transform = scipy.fft.rfft if np.isrealobj(back) else scipy.fft.fft
        matches = np.abs(transform(cast(back[:, None] * (windows / windows.max()), single=True), size))
        if is_bold:  # one factor for each bin, so that a peak stays where it is
            factors = np.exp(_JITTER * self._rng.standard_normal((len(back), 1, n + 1)))
            matches *= factors[..., np.arange(matches.shape[-1]) * n // size]
        window, place = np.unravel_index(matches.reshape(len(back), -1).argmax(axis=1), matches.shape[1:])
        new = np.stack([np.zeros(len(back)), 2j * np.pi * place / size - decays[window]], axis=1)
        values = np.concatenate([fit.values, new[:, None]], 1)
        held = np.broadcast_to(is_bold & (np.arange(4) == DECAY), (*values.shape[:2], 4))
        return Fit.at(record, values, fit.readings).refined(record, _ROUGH_STEPS, held)

    def _prune(self, fit: Fit, signals: np.ndarray) -> None:
        """Take away the line whose amplitude is least sure, while that may lead to a better order."""
        while signals.size and fit.count > 1:
            count, lines = fit.count, np.arange(fit.count)
            held = np.broadcast_to(np.arange(4) > 1, (signals.size, count, 4))
            variances = np.diagonal(fit.inverse(held=held), axis1=1, axis2=2).reshape(held.shape).sum(axis=2)
            weakest = np.argmin(np.abs(fit.values[..., 0]) ** 2 / (variances + TINY), axis=1)
            values = fit.values[lines != weakest[:, None]].reshape(-1, count - 1, 2)
            fit = Fit.at(self.record, values, fit.readings).refined(self.record, _STEPS)
            is_past = count - 1 <= self._counts(signals)
            behind = self._note(fit, signals)
            goes_on = ~is_past | (behind < _HOPELESS)
            fit, signals = fit[goes_on], signals[goes_on]
