"""A wearable sensor sends 300 sums of ±1 times its samples, in place of all 1,024."""

import numpy as np
import pywt

import sparsecast as sc

ecg = pywt.data.ecg()
encoder = sc.operators.hadamard(ecg.size, 300, rng=0)
sent = np.round(encoder @ ecg)  # rounding is the only noise

decoded = sc.recover(encoder, sent)
low, high = decoded.interval(0.95)
error_db = 10 * np.log10(np.mean((decoded.x - ecg) ** 2) / ecg.var())
print(decoded.method)
print(
    f"error {error_db:.1f} dB; {np.mean((low <= ecg) & (ecg <= high)):.0%} of samples lie in their intervals"
)
