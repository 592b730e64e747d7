import json
import shlex

import numpy as np
import pytest
from hypothesis import settings

import sparsecast as sc
from sparsecast.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.fixture
def system(rng):
    """A 40 x 100 Gaussian matrix, a signal with 5 non-zeros, and its noiseless readings."""
    A, x = sc.Gaussian(0.4).sample(100, rng=rng), np.zeros(100)
    x[rng.choice(100, 5, replace=False)] = [1.5, -2, 1, 0.7, -1.2]
    return A, x, A @ x


@pytest.fixture(scope="session")
def ecg():
    import pywt

    return pywt.data.ecg().astype(float)


@pytest.fixture(scope="session")
def photo():
    import pywt

    return pywt.data.camera().reshape(64, 8, 64, 8).mean(axis=(1, 3))


@pytest.fixture
def few_trials(monkeypatch):
    """Plans for `recover` try a quarter of their usual draws."""
    monkeypatch.setattr("sparsecast.planning.calibration._ENTRIES", 2**15)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in a scratch folder. Gives its JSON, or its stderr if it is to fail."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        with pytest.raises(SystemExit) as caught:
            main([*shlex.split(line), "--json"])
        out, err = capsys.readouterr()
        assert caught.value.code == status, err
        return err if status else json.loads(out or "null")

    return run
