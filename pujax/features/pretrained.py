"""Texts and images as the embeddings of a frozen, pretrained network."""

import dataclasses
import functools
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from pujax.features import frozen
from pujax.features.arrays import sample_of
from pujax.features.base import Encoder, Source, thinned
from pujax.features.inputs import dense_rows
from pujax.features.kinds import column_kinds, named
from pujax.features.photos import as_images
from pujax.features.text import strings

_IMAGE_PATH = r"(?i).*\.(?:jpe?g|png|webp|bmp|gif|tiff?)\s*"
_ADVICE = {
    "text": 'a pretrained encoder is often far more accurate on text: try pretrained="intfloat/e5-small-v2"',
    "image": 'the images that these paths name are not read without an encoder: try pretrained="facebook/dinov2-small"',
}
_MOSTLY = 0.9  # of a column's filled cells, so that a stray one is reported and does not hide the column
_JUDGED_CELLS = 1000  # enough to tell paths from texts


@dataclass(frozen=True)
class PretrainedEncoder(Encoder):
    """Embeds an array's images, or a table's columns of text or of image paths, and standardises the result.

    An empty cell gets the mean embedding.
    """

    kind = "embeddings"
    reads_tables = True
    name: str  # on the hub, or a folder
    revision: str  # the hub's commit, or a digest of the folder
    columns: dict[str, str]  # of a table, each with "text" or "image"
    row_shape: tuple[int, ...]  # of an array
    pixel_range: tuple[float, float]  # the values in an array that stand for black and white
    mean: np.ndarray
    gain: np.ndarray

    @classmethod
    def fit(cls, source: Source) -> Self:
        return source.once(_fitted)[0]  # type: ignore[return-value]

    @property
    def used(self) -> dict[str, str]:
        return self.columns

    def encode(self, name: str, x: Any) -> tuple[np.ndarray, None]:
        return self._standardised(self._embedded(name, x)), None

    def encode_source(self, source: Source) -> tuple[np.ndarray, np.ndarray, None]:
        return *source.once(_fitted)[1:], None

    def _standardised(self, embeddings: np.ndarray) -> np.ndarray:
        return np.nan_to_num((embeddings - self.mean) * self.gain, copy=False)

    def _embedded(self, name: str, x: Any) -> np.ndarray:
        network = frozen.load(self.name, self.revision)
        if not self.columns:
            images: Any = as_images(dense_rows(name, x, self.row_shape))
            return network.embed("image", _Bytes(images, *self.pixel_range))
        table = named(name, x) if isinstance(x, pd.DataFrame) else pd.DataFrame()
        if missing := [column for column in self.columns if column not in table]:
            raise ValueError(f"{name} lacks the columns {missing}, which the model was fitted on")
        return np.hstack([_embedded_cells(network, name, table[c], kind) for c, kind in self.columns.items()])


class _Bytes:
    """Images as uint8 colour, made one at a time, because a copy of all of them may not fit in memory."""

    def __init__(self, images: np.ndarray, black: float, white: float) -> None:
        self._images, self._black, self._gain = images, black, 255 / (white - black)

    def __len__(self) -> int:
        return len(self._images)

    def __getitem__(self, index: int) -> np.ndarray:
        image = self._images[index, ..., :3]
        if image.dtype != np.uint8 or self._gain != 1:
            image = np.clip((image - self._black) * self._gain, 0, 255).round().astype(np.uint8)
        return np.repeat(image, 3 // image.shape[2], 2)


def readable_columns(source: Source) -> dict[str, str]:
    """The columns of a table that hold free text or the paths of images, each with "text" or "image"."""
    if not isinstance(source.positive, pd.DataFrame):
        return {}
    (sample, kinds), found = source.once(column_kinds), {}
    for name, cells in sample.table.items():
        if kinds[name] in ("number", "date"):
            continue
        filled = cells.dropna().iloc[:: 1 + len(cells) // _JUDGED_CELLS].map(str)
        if len(filled := filled[filled != ""]) and filled.str.fullmatch(_IMAGE_PATH).mean() >= _MOSTLY:
            found[name] = "image"
        elif kinds[name] == "text":
            found[name] = "text"
    return found


@functools.cache  # so that it is said once in a process
def mention_option(kind: str) -> None:
    logging.getLogger("pujax").warning(f"pujax: {_ADVICE[kind]}, or --pretrained on the command line.")


def _fitted(source: Source) -> tuple[PretrainedEncoder, np.ndarray, np.ndarray]:
    """The encoder, and P and U as it encodes them."""
    if source.pretrained is None:
        raise ValueError("the recipe reads embeddings, so pass the pretrained= that it was made with")
    columns, is_array = source.once(readable_columns), isinstance(source.positive, np.ndarray)
    if not columns and not (is_array and as_images(source.positive) is not None):
        raise ValueError(
            "pretrained needs texts, a table with a column of text or of image paths, or images shaped "
            f"(n, height, width[, channels]), but these rows, shaped {source.positive.shape}, have none"
        )
    name, revision = frozen.fetch(source.pretrained)
    held, reads = set(columns.values()) or {"image"}, frozen.load(name, revision).reads
    if held.isdisjoint(reads):
        raise ValueError(
            f"{source.pretrained} encodes {' and '.join(reads) or 'neither'}, but the rows hold {min(held)}"
        )
    encoder = PretrainedEncoder(
        name=name,
        revision=revision,
        columns={column: kind for column, kind in columns.items() if kind in reads},
        row_shape=source.positive.shape[1:] if is_array else (),
        pixel_range=_pixel_range(sample_of(source)) if is_array else (0.0, 255.0),
        mean=np.zeros(0),
        gain=np.zeros(0),
    )
    sets = [encoder._embedded(*pair) for pair in (("positive", source.positive), ("unlabeled", source.unlabeled))]
    sample = np.vstack([x[thinned(x)] for x in sets])
    spread = np.nanstd(sample, 0)
    gain = 1 / np.maximum(spread, 1e-3 * spread.max() or 1.0)  # values that are only rounding are not blown up
    encoder = dataclasses.replace(encoder, mean=np.nanmean(sample, 0), gain=gain)
    return encoder, encoder._standardised(sets[0]), encoder._standardised(sets[1])


def _pixel_range(images: np.ndarray) -> tuple[float, float]:
    low, high = float(images.min()), float(images.max())
    customary = [(0.0, top) for top in (1.0, 255.0) if low >= 0 and top / 16 < high <= top]
    return customary[0] if customary else (low, high if high > low else low + 1)


def _embedded_cells(network: frozen.Frozen, name: str, column: pd.Series, kind: str) -> np.ndarray:
    """NaN for an empty cell."""
    cells = [cell.strip() for cell in strings(column)]
    filled = np.flatnonzero([bool(cell) for cell in cells])
    items: list[Any] = [cells[i] if kind == "text" else Path(cells[i]).expanduser() for i in filled]
    if kind == "image" and (absent := [path for path in items if not path.is_file()]):
        raise ValueError(f"{name} names {len(absent)} images that do not exist, first {str(absent[0])!r}")
    blank = "." if kind == "text" else np.zeros((32, 32, 3), np.uint8)  # shows the width, if every cell is empty
    found = network.embed(kind, items or [blank])
    out = np.full((len(cells), found.shape[1]), np.nan, np.float32)
    out[filled] = found[: len(filled)]
    return out
