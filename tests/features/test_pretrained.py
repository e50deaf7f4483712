"""`pretrained=`, with tiny encoders of random weights that are made here."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import pujax
from pujax.classify.defaults import default_recipe
from pujax.features import PretrainedEncoder, Source, as_rows, frozen, pretrained

from conftest import hide_labels, reviews

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
Image = pytest.importorskip("PIL.Image")

SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
COMMIT = "a" * 40


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    folder, words = tmp_path_factory.mktemp("reader"), sorted(set(" ".join(reviews(50)[0]).split()))
    vocabulary = {word: i for i, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(vocabulary), max_position_embeddings=32, **SIZES)
    transformers.BertModel(config).save_pretrained(folder)
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    folder = tmp_path_factory.mktemp("viewer")
    torch.manual_seed(0)
    transformers.ViTModel(transformers.ViTConfig(image_size=8, patch_size=4, **SIZES)).save_pretrained(folder)
    settings = {"image_processor_type": "ViTImageProcessor", "size": {"height": 8, "width": 8}}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return folder


def encoded(x, folder):
    rows = as_rows("x", x)
    source = Source(rows, rows, pretrained=str(folder))
    encoder = PretrainedEncoder.fit(source)
    return encoder, encoder.encode_source(source)[0]


def pictures(n):
    rng = np.random.default_rng(0)
    images, y = rng.integers(0, 150, (n, 10, 12, 3), np.uint8), rng.random(n) < 0.5
    images[y, ..., 0] += 100
    return images, y


def test_a_text_is_the_standardised_mean_of_its_tokens_whatever_shares_its_batch(reader):
    texts = [*reviews(20)[0], "good " * 100]
    model, tokenizer = (
        transformers.BertModel.from_pretrained(reader),
        transformers.AutoTokenizer.from_pretrained(reader),
    )
    alone = [tokenizer(text, truncation=True, max_length=32, return_tensors="pt") for text in texts]
    means = np.float64([model(**tokens).last_hidden_state[0].mean(0).detach().numpy() for tokens in alone])
    encoder, rows = encoded([*texts, None, " "], reader)
    np.testing.assert_allclose(rows[:-2], (means - means.mean(0)) / means.std(0), atol=1e-3)
    assert not rows[-2:].any()
    assert not encoder.encode("x", pd.DataFrame({"text": [""]}))[0].any()


def test_texts_are_encoded_once_and_the_model_is_saved_with_its_encoders_revision(reader, tmp_path, monkeypatch):
    folder, (texts, y), seen = shutil.copytree(reader, tmp_path / "copy"), reviews(900), []
    embed = frozen.Frozen._texts
    monkeypatch.setattr(frozen.Frozen, "_texts", lambda self, batch: seen.extend(batch) or embed(self, batch))
    model = pujax.fit(*hide_labels(texts, y), pretrained=folder, method="bounded", net=pujax.nets.MLP(()), steps=600)
    expected = pujax.predict_proba(model, texts)
    assert sorted(seen) == sorted(set(texts))
    assert np.mean((expected > 0.5) == y) > 0.9

    pujax.save(tmp_path / "model", model)
    frozen.load.cache_clear()
    np.testing.assert_allclose(pujax.predict_proba(pujax.load(tmp_path / "model"), texts), expected, atol=1e-4)
    (folder / "config.json").write_text((folder / "config.json").read_text() + " ")
    frozen.load.cache_clear()
    with pytest.raises(ValueError, match="missing or has changed"):
        pujax.predict(pujax.load(tmp_path / "model"), texts)


def test_the_default_offers_the_ordinary_features_too(reader):
    table = pd.DataFrame({"note": reviews(300)[0], "size": np.linspace(0, 1, 300)})
    source = Source(table, table, pretrained=str(reader))
    used = [source.once(learner.encoder.fit).used for learner in default_recipe(source, None).learners]
    assert used[0] == {"note": "text"}
    assert {"size": "number", "note": "text"} in used


def test_arrays_of_any_layout_and_files_give_the_same_embeddings(viewer, tmp_path):
    images, _ = pictures(12)
    paths = [str(tmp_path / f"{i}.png") for i in range(12)]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)
    expected = encoded(images, viewer)[1]
    for form in paths, images / 255, images.transpose(0, 3, 1, 2):
        np.testing.assert_allclose(encoded(form, viewer)[1], expected, atol=1e-3)
    assert encoded(images[..., 0], viewer)[1].shape == expected.shape

    table = pd.DataFrame({"text": paths})
    recipe = default_recipe(Source(table, table, pretrained=str(viewer)), None)
    assert {learner.encoder for learner in recipe.learners} == {PretrainedEncoder}  # the letters of a path say nothing
    with pytest.raises(ValueError, match=r"1 images that do not exist, first 'absent\.png'"):
        encoded([*paths, "absent.png"], viewer)
    (tmp_path / "0.png").write_text("not a picture")
    with pytest.raises(ValueError, match=r"cannot read the image .*0\.png"):
        encoded(paths, viewer)


def test_a_saved_hub_model_is_read_from_the_cache_and_never_downloaded(reader, tmp_path, monkeypatch):
    hub, asked = pytest.importorskip("huggingface_hub"), []

    def download(name, revision=None, allow_patterns=(), local_files_only=False):
        asked.append((revision, local_files_only))
        if not local_files_only:
            assert not {"*.py", "*.bin", "*"} & set(allow_patterns)
            shutil.copytree(reader, tmp_path / COMMIT)
        if not (tmp_path / COMMIT).exists():
            raise FileNotFoundError(name)
        return str(tmp_path / COMMIT)

    monkeypatch.setattr(hub, "snapshot_download", download)
    encoder, _ = encoded(reviews(10)[0], "someone/tiny")
    assert (encoder.name, encoder.revision) == ("someone/tiny", COMMIT)
    shutil.rmtree(tmp_path / COMMIT)
    frozen.load.cache_clear()
    with pytest.raises(ValueError, match=f"hf download someone/tiny --revision {COMMIT}"):
        encoder.encode("x", as_rows("x", ["good"]))
    assert asked == [(None, False), (COMMIT, True), (COMMIT, True)]


def with_settings(reader, tmp_path, **settings):
    folder = shutil.copytree(reader, tmp_path / "changed", dirs_exist_ok=True)
    (folder / "config.json").write_text(json.dumps(json.loads((reader / "config.json").read_text()) | settings))
    return folder


def test_pickled_weights_are_refused(reader, tmp_path):
    with pytest.raises(ValueError, match="transformers_weights"):
        encoded(reviews(10)[0], with_settings(reader, tmp_path, transformers_weights="adapter_model.bin"))
    folder = with_settings(reader, tmp_path)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(ValueError, match="safetensors"):
        encoded(reviews(10)[0], folder)


def test_code_that_comes_with_a_model_is_never_run(reader, tmp_path):
    own = {"auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}, "attn_implementation": "of its own"}
    folder = with_settings(reader, tmp_path, **own)
    (folder / "own.py").write_text("raise SystemExit('it ran')")
    np.testing.assert_allclose(encoded(reviews(10)[0], folder)[1], encoded(reviews(10)[0], reader)[1], atol=1e-4)
    with pytest.raises(ValueError, match="custom code"):
        encoded(reviews(10)[0], with_settings(reader, tmp_path, model_type="unheard-of", **own))


def test_bad_input_is_named(reader, viewer, tmp_path):
    texts = reviews(10)[0]
    for rows, folder, message in [
        (np.ones((10, 3)), reader, "pretrained needs texts"),
        (texts, viewer, "encodes image, but the rows hold text"),
        (pictures(10)[0], reader, "encodes text, but the rows hold image"),
        (texts, tmp_path / "absent", "there is no folder"),
        (texts, tmp_path, "no config.json"),
        (texts, with_settings(reader, tmp_path, num_hidden_layers=2), "lacks 16 of its model's weights"),
    ]:
        with pytest.raises(ValueError, match=message):
            pujax.fit(rows, rows, pretrained=folder)


def test_a_fit_on_text_mentions_the_option_once(reader, caplog):
    texts, numbers = as_rows("x", reviews(20)[0]), pd.DataFrame({"size": np.linspace(0, 1, 20)})
    pretrained.mention_option.cache_clear()
    for source in Source(numbers, numbers), Source(texts, texts, pretrained=str(reader)):
        default_recipe(source, None)
    assert "pretrained=" not in caplog.text
    for _ in range(2):
        default_recipe(Source(texts, texts), None)
    assert caplog.text.count("pretrained=") == 1
