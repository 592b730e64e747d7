"""A spectrum with a few lines, from an eighth of the samples, taken on a schedule of one's own."""

import numpy as np

import sparsecast as sc

rng = np.random.default_rng(0)
spectrum = sc.Sparse(0.01, complex=True).sample(4096, rng=rng)
sampler = sc.operators.fourier(4096, rows=np.sort(rng.choice(4096, 512, replace=False)))
samples = sampler @ spectrum + 0.005 * (rng.standard_normal(512) + 1j * rng.standard_normal(512))

found = sc.recover(sampler, samples, basis="identity")
error_db = 10 * np.log10(np.mean(np.abs(found.x - spectrum) ** 2) / spectrum.var())
print(f"{np.sum(np.abs(found.x) > 0.05)} lines found, of {np.sum(np.abs(spectrum) > 0.05)}")
print(f"error {error_db:.1f} dB; noise variance {found.noise_var:.1e}")
