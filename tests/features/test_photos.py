import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from sklearn.metrics import roc_auc_score

import pujax
from pujax.classify.defaults import default_recipe
from pujax.features import PatchEncoder, PhotoEncoder, PixelEncoder, Source
from pujax.methods import mirror_and_shift, vary_photos
from pujax.nets import PhotoNet

from conftest import hide_labels


def scenes(n, side=24, seed=0):
    """Blurred colour noise. The positives also have a small striped patch, anywhere."""
    rng = np.random.default_rng(seed)
    images, y = 128 + 250 * gaussian_filter(rng.normal(size=(n, side, side, 3)), (0, 2, 2, 0)), rng.random(n) < 0.5
    for i, (top, left) in zip(np.flatnonzero(y), rng.integers(2, side - 10, (y.sum(), 2)), strict=True):
        images[i, top : top + 8, left : left + 8] += 60 * (-1) ** np.arange(8)[:, None]
    return images.clip(0, 255).astype(np.uint8), y


def first_learner(images, **options):
    return default_recipe(Source(images, images, **options), None).learners[0]


def test_photographs_of_any_layout_get_the_convolutional_net_and_other_arrays_do_not():
    images = scenes(40)[0]
    for photos in images, images[..., 0], images.transpose(0, 3, 1, 2) / 255:
        method = first_learner(photos).method
        assert (method.net, method.augment) == (PhotoNet(), vary_photos)
    drawings = np.where(images[..., 0] > 150, images[..., 0], 0)
    for others in drawings, np.random.default_rng(0).permuted(images, axis=2), images[:, :12], images.reshape(40, -1):
        assert first_learner(others).encoder is not PhotoEncoder


def test_an_augmentation_of_the_users_meets_only_images():
    images = scenes(40)[0]
    for rows, expected in (images, PhotoEncoder), (images[:, :12], PixelEncoder):
        recipe = default_recipe(Source(rows, rows, augment=mirror_and_shift), None)
        assert [learner.encoder for learner in recipe.learners] == [expected]


def test_large_photographs_are_shrunk_by_the_means_of_blocks():
    images = scenes(6, side=100)[0]
    rows, _ = PhotoEncoder.fit(Source(images, images)).encode("x", images)
    assert (rows.shape, rows.dtype) == ((6, 33, 33, 3), np.uint8)
    np.testing.assert_allclose(rows[:, 1, 2], images[:, 3:6, 6:9].mean((1, 2)), atol=0.5)


def test_patch_features_ignore_mirroring_and_brightness_and_show_a_texture_wherever_it_is():
    images, y = scenes(200)
    encoder = PatchEncoder.fit(Source(images / 255, images / 255))
    rows, changed = (encoder.encode("x", x / 255)[0] for x in (images, images[:, :, ::-1] + 20.0))
    np.testing.assert_allclose(changed, rows, atol=0.02)
    assert np.mean(rows**2) == pytest.approx(1, abs=0.01)
    direction = rows[:100][y[:100]].mean(0) - rows[:100][~y[:100]].mean(0)
    assert roc_auc_score(y[100:], rows[100:] @ direction) > 0.99


@pytest.mark.slow
@pytest.mark.parametrize(("learner", "steps"), [(0, 120), (1, 600)])
def test_each_learner_for_photographs_finds_a_texture_anywhere_and_can_be_saved(learner, steps, tmp_path):
    pu, (x, y) = hide_labels(*scenes(1500)), scenes(200, seed=1)
    recipe = default_recipe(Source(*pu), 16)
    model = pujax.fit(*pu, recipe=recipe.replace(learners=(recipe.learners[learner],)), steps=steps, folds=2, prior=0.5)
    pujax.save(tmp_path / "model", model)
    assert np.mean(pujax.predict(pujax.load(tmp_path / "model"), x) == y) > 0.95
