"""The paper's data sets from their publishers, downloaded once."""

import tarfile
import urllib.request
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.datasets import fetch_20newsgroups, get_data_home

from pujax import checks
from pujax.datasets.local import Source

RT_URL = "https://www.cs.cornell.edu/people/pabo/movie-review-data/rt-polaritydata.tar.gz"
_BUILDERS = {"mnist": "mnist", "cifar10": "cifar10", "imdb": "imdb_reviews", "yelp": "yelp_polarity_reviews"}
_YELP_CLASSES = {"1": "neg", "2": "pos"}


def fetch(name: str) -> Source:
    try:
        if name == "rt":
            return _rotten_tomatoes()
        if name == "20news":
            return _newsgroups()
        checks.extra("tensorflow", "datasets")  # tensorflow-datasets needs it to prepare data
        tfds = checks.extra("tensorflow_datasets", "datasets")
        x, classes, is_test = from_builder(tfds.builder(_BUILDERS[name], file_format="array_record"))
    except OSError as error:
        advice = "Check the network, or pass folder= to read a local copy."
        raise ConnectionError(f"could not fetch {name}: {error}. {advice}") from error
    return x, np.array([_YELP_CLASSES[label] for label in classes]) if name == "yelp" else classes, is_test


def from_builder(builder: Any) -> Source:
    """The train and test splits of a tensorflow-datasets builder of labelled images or texts."""
    builder.download_and_prepare()
    feature, label = builder.info.supervised_keys
    train, test = (list(builder.as_data_source(split=split)) for split in ("train", "test"))
    values = [example[feature] for example in train + test]
    x = np.array([text.decode() for text in values], object) if isinstance(values[0], bytes) else np.stack(values)
    classes = np.array(builder.info.features[label].names)[[example[label] for example in train + test]]
    return x, classes, np.arange(len(x)) >= len(train)


def _newsgroups() -> Source:
    train, test = (fetch_20newsgroups(subset=subset) for subset in ("train", "test"))
    x = np.array(train.data + test.data, object)
    classes = np.array(train.target_names)[np.concatenate([train.target, test.target])]
    return x, classes, np.arange(len(x)) >= len(train.data)


def _rotten_tomatoes() -> Source:
    path = Path(get_data_home()) / "rt-polaritydata.tar.gz"
    if not path.exists():
        partial, _ = urllib.request.urlretrieve(RT_URL, path.with_suffix(".part"))
        Path(partial).rename(path)
    texts, classes = [], []
    with tarfile.open(path) as archive:
        for member in archive:
            if member.name.endswith((".pos", ".neg")) and (file := archive.extractfile(member)):
                lines = [line.decode("cp1252") for line in file]
                texts += lines
                classes += [member.name[-3:]] * len(lines)
    return np.array(texts, object), np.array(classes), None
