"""Dask's and CuPy's arrays."""

import sys
from types import SimpleNamespace

import dask.array as da
import numpy as np
import pytest
from pytest import approx

import sparsecast as sc


def test_dask_arrays_are_computed(system, ecg):
    A, x, y = system
    lazy_A, lazy_y = da.from_array(A, chunks=16), da.from_array(y, chunks=16)
    for found in (sc.solve(lazy_A, lazy_y, 0).x, sc.recover(lazy_A, lazy_y).x):
        assert type(found) is np.ndarray and found == approx(x, abs=1e-3)
    ours, expected = (
        sc.predict(sc.Empirical(wrap(ecg), "db4"), sc.Gaussian(0.5), snr_db=20)
        for wrap in (da.from_array, np.asarray)
    )
    assert ours.mse == expected.mse


def test_cupy_before_14_gets_the_way_out(system, monkeypatch):
    class Array:
        """CuPy's arrays gained `mT` in version 14."""

        shape, ndim, dtype = (40,), 1, np.dtype(float)

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=Array))
    with pytest.raises(TypeError, match=r"CuPy 14 or later.*asnumpy"):
        sc.solve(system[0], Array(), 0.1)
