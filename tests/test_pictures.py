"""The learned prior for pictures. None of PyWavelets' pictures is among those it was trained on."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from judges import error_db, noisy

import sparsecast as sc
from sparsecast.recovery.network import noise_in
from sparsecast.recovery.priors.local import LocalFilters
from sparsecast.recovery.priors.pictures import Pictures

WEIGHTS = files("sparsecast.recovery") / "network.npz"


def test_the_network_is_the_one_that_was_trained(monkeypatch, rng):
    torch = pytest.importorskip("torch")
    monkeypatch.syspath_prepend(Path(__file__).parent.parent)
    from training.network import Network

    network = Network()
    network.load_state_dict({name: torch.tensor(own) for name, own in np.load(WEIGHTS).items()})
    picture, sigma = rng.standard_normal((48, 80)).cumsum(axis=1), rng.uniform(0.5, 1, (48, 80))
    theirs = network(*(torch.tensor(own[None, None], dtype=torch.float32) for own in (picture, sigma)))
    assert picture - noise_in(picture, sigma) == pytest.approx(theirs.detach().numpy()[0, 0], abs=2e-3)
    assert len(WEIGHTS.read_bytes()) < 2e6


@settings(max_examples=8)
@given(st.integers(16, 64), st.integers(16, 64), st.floats(-8, 8), st.floats(-1e3, 1e3))
def test_it_denoises_at_any_size_scale_and_level(photo, rows, columns, log_scale, level):
    clean, scale = photo[:rows, -columns:], 10**log_scale
    given = clean + 20 * np.random.default_rng(0).standard_normal(clean.shape)
    found = Pictures().denoise((given[None] + level) * scale, np.array([20 * scale]))[0] / scale - level
    assert np.mean((found - clean) ** 2) < 0.35 * 20**2


def test_it_wins_on_a_photograph(photo, rng):
    A = sc.operators.hadamard(photo.size, photo.size // 5, rng=0)
    y = noisy(A @ (photo.ravel() - photo.mean()), 30, rng)
    found, filtered = (
        sc.recover(A, y, shape=photo.shape, denoiser=own) for own in (None, LocalFiltersAlone())
    )
    x = photo - photo.mean()
    assert "network" in found.method and error_db(found.x, x) < error_db(filtered.x, x) - 0.7
    assert abs(found.nmse_db - error_db(found.x, x)) < 2


class LocalFiltersAlone(LocalFilters):
    def finisher(self, sides):
        return None


def test_it_paints_nothing_into_a_smooth_field(rng):
    rows, columns = np.indices((48, 48)) / 48
    x, A = np.sin(3 * rows + 5 * columns**2) * np.exp(-rows), sc.operators.dct(48**2, 600, rng=0)
    y = noisy(A @ x.ravel(), 30, rng)
    found, filtered = (sc.recover(A, y, shape=x.shape, denoiser=own) for own in (None, LocalFiltersAlone()))
    assert error_db(found.x, x) < error_db(filtered.x, x) + 0.3


@pytest.mark.parametrize("kind", ["colour", "volume", "complex"])
def test_it_denoises_more_than_grey_pictures(kind, photo, rng):
    part = photo[16:48, 16:48]
    x = {
        "colour": part[..., None] * [1, 0.8, 0.5],
        "volume": np.stack([np.roll(part, shift // 4, 0) for shift in range(16)]),
        "complex": part * np.exp(1j * np.linspace(0, 2, 32)),
    }[kind]
    noise = (
        20 * rng.standard_normal((*x.shape, 2)) @ ([0.5**0.5, 0.5**0.5 * 1j] if kind == "complex" else [1, 0])
    )
    found = Pictures().denoise((x + noise)[None], np.array([20.0]))[0]
    assert np.mean(np.abs(found - x) ** 2) < {"colour": 0.25, "volume": 0.4, "complex": 0.35}[kind] * 20**2
