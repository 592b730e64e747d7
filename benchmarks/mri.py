"""Multi-coil MRI against BART and SigPy, on a real scan and on simulated ones."""

import resource
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import sparsecast as sc

from .harness import Result, allowance, median_time, once, peak_memory
from .page import megabytes, seconds, target
from .problems import photograph

_CENTRE = 24  # points a side, which are never left out
_CLOSE_DB = 0.1
_DRAWS = 4
_STEPS = (10, 15, 20, 25, 30, 40, 50, 70, 100)
_TOLERANCES = (0.5, 0.3, 0.2, 0.1, 0.05, 0.03, 0.01, 1e-3)
_LAMS = 1e-3 * 1.5 ** np.arange(-3, 9)  # for k-space whose largest modulus is `_PEAK`
_PEAK = 16.0


def _db(estimate, truth):
    return float(20 * np.log10(np.linalg.norm(estimate - truth) / np.linalg.norm(truth)))


def _best(error_at, lams):
    """The least error over a rising grid, and its λ, by walking downhill from the middle."""
    errors, at = {}, len(lams) // 2
    while True:
        near = [index for index in (at - 1, at, at + 1) if 0 <= index < len(lams)]
        errors |= {index: error_at(lams[index]) for index in near if index not in errors}
        if (lowest := min(errors, key=errors.get)) == at:
            return errors[at], lams[at]
        at = lowest


class _Split:
    """A real scan with a share of its outer points left out. Every method gets the same maps."""

    def __init__(self, path, share, rng):
        whole = np.load(path)
        whole *= _PEAK / np.abs(whole).max()
        outer = whole.any(axis=0)
        outer[tuple(slice((side - _CENTRE) // 2, (side + _CENTRE) // 2) for side in outer.shape)] = False
        left_out = np.zeros_like(outer)
        left_out.flat[rng.choice(np.flatnonzero(outer), round(share * outer.sum()), replace=False)] = True
        self.kspace = whole * ~left_out
        self.mask, self.maps = self.kspace.any(axis=0), sc.mri.coil_maps(self.kspace)
        self._judge, self._unseen = sc.operators.coils(self.maps, left_out), whole[:, left_out].ravel()
        self._folder = tempfile.TemporaryDirectory()
        for name, values in (("kspace", self.kspace), ("maps", self.maps)):
            sc.files.write(Path(self._folder.name, f"{name}.cfl"), np.moveaxis(values, 0, -1)[:, :, None])

    def error(self, image):
        return _db(self._judge @ image.ravel(), self._unseen)

    def allowance(self):
        return allowance(self._judge, len(self.maps))

    def bart(self, lam, steps=_STEPS[-1]):
        command = f"bart pics -S -d0 -i {steps} -R W:3:0:{lam} kspace maps image"
        subprocess.run(command.split(), cwd=self._folder.name, check=True, capture_output=True)
        image = np.fromfile(Path(self._folder.name, "image.cfl"), "c8").reshape(self.mask.shape, order="F")
        return image * (-1) ** sum(side // 2 for side in image.shape)  # its centring leaves this sign

    def sigpy(self, lam, steps=_STEPS[-1]):
        from sigpy.mri.app import L1WaveletRecon

        return L1WaveletRecon(self.kspace, self.maps, lam, max_iter=steps, show_pbar=False).run()

    def solve(self, lam, tol=_TOLERANCES[-2]):
        A, penalty = sc.operators.coils(self.maps, self.mask), sc.L1(basis="haar", invariant=True)
        return sc.solve(A, self.kspace[:, self.mask].ravel(), lam, penalty=penalty, tol=tol).x

    def at_best(self, method):
        return _best(lambda lam: self.error(method(lam)), _LAMS)

    def quickest(self, method, lam, settings, goal):
        """A run at the loosest setting that comes close to this error, or at the tightest."""
        setting = next((own for own in settings if self.error(method(lam, own)) <= goal + _CLOSE_DB), None)
        return partial(method, lam, setting or settings[-1]), setting


@target(2)
def solving(seed, kspace):
    """`solve` on real 8-coil k-space.

    A tenth of the outer points is left out. Each peer's goal is its own error on them, with wavelets, its
    best λ and 100 steps. It is timed at the fewest steps that come within 0.1 dB of that, and `solve`, with
    shift-invariant Haar wavelets, at the loosest `tol` that does. BART's time includes its process and files.
    """
    split = _Split(kspace, 0.1, np.random.default_rng(seed))
    _, own_lam = split.at_best(split.solve)
    for name, peer, least in (("BART", split.bart, 2), ("SigPy", split.sigpy, 4)):
        goal, lam = split.at_best(peer)
        theirs, steps = split.quickest(peer, lam, _STEPS, goal)
        ours, tol = split.quickest(split.solve, own_lam, _TOLERANCES, goal)
        note = f"{steps} steps, against tol {tol}" if tol else "**missed**: `solve` never reaches this error"
        times = median_time(ours), {name: median_time(theirs)}
        yield Result(f"to {goal:.1f} dB", *times, peak_memory(ours), split.allowance(), note, least)


@target(1)
def recovering(seed, kspace):
    """`mri.recover` on real 8-coil k-space, with nothing tuned.

    Against one run of SigPy's `L1WaveletRecon`, at its best λ and its default 100 steps. Our time includes
    learning the noise and the maps, and judging the error. SigPy is handed the maps, and uses one core.
    """
    split = _Split(kspace, 0.1, np.random.default_rng(seed))
    (theirs, lam), ours = split.at_best(split.sigpy), partial(sc.mri.recover, split.kspace, progress=False)
    note = f"left-out error {split.error(ours().x):.1f} dB, against {theirs:.1f}"
    times = median_time(ours), {"SigPy": median_time(partial(split.sigpy, lam))}
    yield Result("a tenth left out", *times, peak_memory(ours), split.allowance(), note)


def left_out(seed, kspace):
    """`mri.recover` on real 8-coil k-space.

    The relative squared error, in dB, on outer points that were left out: means over 4 draws. BART's `pics`
    and SigPy's `L1WaveletRecon` get our maps, wavelets, 100 steps, and the λ that is best for each draw.
    """
    rng = np.random.default_rng(seed)
    for share in (0.1, 0.4):
        errors = []
        for split in (_Split(kspace, share, rng) for _ in range(_DRAWS)):
            ours = split.error(sc.mri.recover(split.kspace, progress=False).x)
            errors.append([ours, split.at_best(split.bart)[0], split.at_best(split.sigpy)[0]])
        means, gains = np.mean(errors, axis=0), (np.array(errors).T[1:] - np.array(errors).T[0])
        yield {
            "left out": f"{share:.0%}",
            **{name: f"{own:.2f}" for name, own in zip(("recover", "BART", "SigPy"), means, strict=True)},
            **{
                f"mean, least gain on {name}": f"{own.mean():.2f}, {own.min():.2f}"
                for name, own in zip(("BART", "SigPy"), gains, strict=True)
            },
        }


def _with_phase(image):
    places = np.meshgrid(*(np.linspace(-1, 1, side, dtype="f4") for side in image.shape), sparse=True)
    return (image * np.exp(1j * (places[0] + sum(own**2 for own in places)))).astype("c8")


def _noisy(readings, deviation, rng):
    noise = rng.standard_normal((*readings.shape, 2), "f4").view("c8")[..., 0]
    return (readings + deviation / 2**0.5 * noise).astype("c8")


def radial(seed):
    """`recover` on simulated radial scans.

    128 x 128 images with a smooth phase, 8 coils, 32 spokes of 256 points, and noise of 1% of the brightest
    pixel. The relative squared error, in dB. SigPy's is the least over wavelets and total variation, with and
    without density compensation, and over λ, with 200 steps. Both get the true maps.
    """
    import sigpy
    import sigpy.mri

    rng, shape = np.random.default_rng(seed), (128, 128)
    maps, points = sigpy.mri.birdcage_maps((8, *shape), dtype="c8"), sigpy.mri.radial((32, 256, 2), shape)
    A, ramp = sc.operators.coils(maps, points=points), np.linalg.norm(points, axis=-1) + 0.25
    images = {"Shepp and Logan": sigpy.shepp_logan(shape), "astronaut": photograph("astronaut", shape[0])}
    for name, image in zip(images, map(_with_phase, images.values()), strict=True):
        y = _noisy((A @ image.ravel()).reshape(8, *ramp.shape), 0.01, rng)

        def error_at(app, weights, lam, y=y, image=image):
            return _db(app(y, maps, lam, weights, points, max_iter=200, show_pbar=False).run(), image)

        theirs = min(
            _best(partial(error_at, app, weights), 1e-4 * 2.5 ** np.arange(8))[0]
            for app in (sigpy.mri.app.L1WaveletRecon, sigpy.mri.app.TotalVariationRecon)
            for weights in (None, (ramp / ramp.mean()).astype("f4"))
        )
        found = sc.recover(A, y.ravel())
        yield {
            "image": name,
            "recover": f"{_db(found.x, image):.1f}",
            "its own claim": f"{10 * np.log10(found.mse / np.mean(np.abs(image) ** 2)):.1f}",
            "SigPy": f"{theirs:.1f}",
        }


def volume(seed, side):
    """`mri.recover` on a simulated volume.

    Shepp and Logan's phantom with a smooth phase, 8 coils, a fifth of the lines and a full centre, and noise
    of 1% of the brightest voxel. The errors are those of the modulus, and the memory is the whole process's.
    """
    import sigpy
    import sigpy.mri

    rng, shape = np.random.default_rng(seed), (side,) * 3
    image, maps = (
        _with_phase(sigpy.shepp_logan(shape, "c8")),
        sigpy.mri.birdcage_maps((8, *shape), dtype="c8"),
    )
    lines = sigpy.mri.poisson(shape[:2], 5, calib=(min(_CENTRE, side // 4),) * 2, seed=seed)[..., None] != 0
    kspace = _noisy(sigpy.fft(maps * image, axes=(1, 2, 3)), 0.01, rng) * lines
    zero_filled = sigpy.rss(sigpy.ifft(kspace, axes=(1, 2, 3)))
    time, found = once(partial(sc.mri.recover, kspace, progress=False))
    yield {
        "shape": " x ".join(map(str, shape)),
        "time": seconds(time),
        "peak memory": megabytes(1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss),
        "error (dB)": f"{_db(np.abs(found.x), np.abs(image)):.1f}",
        "its own claim": f"{10 * np.log10(found.mse / np.mean(np.abs(image) ** 2)):.1f}",
        "zero filling": f"{_db(zero_filled, np.abs(image)):.1f}",
    }
