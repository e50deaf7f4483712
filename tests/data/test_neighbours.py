import jax
import numpy as np
import pytest

from pujax.data import Batches, Data, Split
from pujax.data.neighbours import nearest_unlabeled


@pytest.fixture(scope="module")
def data():
    """Points on a circle, so that nearness is the difference in angle."""
    angles = np.r_[np.linspace(0, 6, 20), np.random.default_rng(0).uniform(0, 2 * np.pi, 400)]
    x = np.c_[np.cos(angles), np.sin(angles)].astype(np.float32)
    split, sets = Split.create(20, 800, folds=4), (x[:20], np.r_[x[20:], -x[20:]])
    return Data.from_split(split, *sets).replace(neighbours=nearest_unlabeled(split.unlabeled.order, *sets))


def test_neighbours_are_the_nearest_rows_in_order(data):
    x = np.asarray(data.rows.x, float)
    distances = np.linalg.norm(x[:20, None] - x[np.asarray(data.unlabeled.order)], axis=-1)
    found = np.take_along_axis(distances, np.asarray(data.neighbours.places)[:20, :40], 1)
    np.testing.assert_allclose(found, np.sort(distances)[:, :40], atol=1e-3)


@pytest.mark.parametrize(("fold", "borrowed"), [(0, 0.0), (1, 0.1), (3, 0.5)])
def test_a_fold_borrows_the_nearest_rows_but_none_that_it_holds_out(data, fold, borrowed):
    numbered = data.replace(rows=data.rows.replace(x=jax.numpy.arange(820)))
    drawn = set(Batches(numbered, fold, 20_000).draw(jax.random.key(0), borrowed)[:20_000].tolist())
    own = sorted(set(range(20)) - set(data.positive.held_out(fold).tolist()))
    near = np.asarray(data.unlabeled.order)[np.asarray(data.neighbours.places)[own, : round(40 * borrowed)]]
    assert drawn == {*own, *near.ravel().tolist()} - set(data.unlabeled.held_out(fold).tolist())
