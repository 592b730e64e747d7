"""What the signals of a batch share: a support, a correlation, or a picture."""

import numpy as np
import pytest
from judges import error_db, noisy

import sparsecast as sc


def test_six_signals_on_one_support_are_recovered_where_one_is_not(rng):
    A = sc.operators.dct(1000, 260, rng=0)
    x = rng.standard_normal((1000, 6)) * (rng.permutation(1000) < 150)[:, None]
    y = noisy(A @ x, 35, rng)
    found = sc.recover(A, y, basis="identity")
    assert error_db(found.x, x) < -30 and abs(found.nmse_db.mean() - error_db(found.x, x)) < 1.5
    with pytest.warns(sc.TooFewReadingsWarning):
        assert error_db(sc.recover(A, y[:, 0], basis="identity").x, x[:, 0]) > -10


def test_a_dead_channel_costs_nothing(rng):
    A = rng.standard_normal((60, 200))
    x = rng.standard_normal((200, 4)) * (rng.permutation(200) < 24)[:, None]
    found = sc.recover(A, np.c_[noisy(A @ x, 40, rng), np.zeros(60)])
    assert error_db(found.x[:, :4], x) < -30 and not found.x[:, 4].any()


def test_unrelated_signals_are_left_apart(rng):
    A, x = sc.operators.dct(1000, 400, rng=0), sc.Sparse(0.1).draw(1000, 4, rng).T
    assert sc.recover(A, noisy(A @ x, 30, rng)).method == "message passing with a learned sparse prior"


def test_correlated_leads_gain_and_keep_their_own_figures(ecg, rng):
    A, x = sc.operators.dct(1024, 400, rng=0), np.outer(ecg - ecg.mean(), [1, -0.6, 0.8, 0.3, 1.2, 0.5])
    y = noisy(A @ x, 20, rng)
    found = sc.recover(A, y, basis="sym8")
    apart = np.stack([sc.recover(A, own, basis="sym8").x for own in y.T], axis=1)
    assert error_db(found.x, x) < error_db(apart, x) - 3
    assert np.abs(10 * np.log10(found.mse / np.mean((found.x - x) ** 2, axis=0))).max() < 3
    low, high = found.interval()
    assert np.mean((low <= x) & (x <= high)) > 0.88


def test_recover_learns_the_size_of_groups():
    x, A = sc.Sparse(0.2, group=4).sample(2000, rng=0), sc.operators.dct(2000, 640, rng=0)
    found = sc.recover(A, A @ x, basis="identity")
    assert "groups of 4" in found.method and error_db(found.x, x) < -60


@pytest.fixture
def blocks(photo, rng):
    """A picture, its 3 x 4 tiles of 16 x 12 along the last two axes, and a matrix."""
    picture = photo[8:56, 8:56]
    A = np.linalg.qr(rng.standard_normal((192, 48)))[0].T
    return picture, picture.reshape(3, 16, 4, 12).transpose(1, 3, 0, 2), A


@pytest.mark.parametrize("order", ["C", "F"])
def test_tiles_come_back_as_one_better_picture(order, blocks, rng):
    picture, tiles, A = blocks
    y = noisy(A @ tiles.reshape(192, 12, order=order), 40, rng)
    whole = sc.recover(A, y, shape=(16, 12), order=order, tiles=(3, 4), basis="local")
    apart = sc.recover(A, y, shape=(16, 12), order=order, basis="local")
    assert error_db(whole.x, picture) < error_db(apart.x, tiles.reshape(16, 12, 12, order=order)) - 0.7
    assert abs(whole.nmse_db - error_db(whole.x, picture)) < 3 and whole.interval()[0].shape == picture.shape


def test_tiles_may_lie_anywhere_and_leave_gaps(blocks, run):
    picture, tiles, _ = blocks
    places = np.array([(0, 0), (1, 2), (2, 0), (2, 3)])
    np.save("A.npy", np.eye(192)), np.save("y.npy", tiles[:, :, *places.T].reshape(192, 4))
    np.savetxt("places.csv", places + 1, "%d", ",", header="row,column", comments="")
    x = np.array(run("recover A.npy y.npy --shape 16x12 --tiles places.csv --noise-var 0")["x"])
    assert x[32:, 36:] == pytest.approx(picture[32:, 36:], abs=0.1) and not x[:16, 12:].any()


@pytest.mark.parametrize(
    ("tiles", "cause"),
    [
        ((2, 3), "y has 4 columns"),
        ((4,), "must be 2 whole numbers"),
        ([[0, 0], [0, 1], [1, 0], [0, 1]], "same place"),
        ([[0, 0], [0, 33], [33, 0], [33, 33]], "not in pixels"),
    ],
)
def test_tiles_that_do_not_fit_are_refused(tiles, cause):
    with pytest.raises(ValueError, match=cause):
        sc.recover(np.eye(4), np.ones((4, 4)), shape=(2, 2), tiles=tiles)
