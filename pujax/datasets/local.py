"""The paper's data sets from files in a folder."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from pujax import checks

# Rows, their class names, and which are test rows (None if no split is published).
Source = tuple[np.ndarray, np.ndarray, np.ndarray | None]


def read(name: str, folder: Path) -> Source:
    pattern = "mnist*.npz" if name == "mnist" else f"{name}*.parquet"
    paths = sorted(folder.glob(pattern))
    if len(paths) != 1:
        raise FileNotFoundError(f"{folder} must hold one file named {pattern}, and it holds {len(paths)}")
    if name == "mnist":
        with np.load(paths[0]) as arrays:
            x, y = (np.concatenate([arrays[f"{part}_train"], arrays[f"{part}_test"]]) for part in "xy")
            return x.reshape(-1, 28, 28, 1), y.astype(str), np.arange(len(y)) >= len(arrays["y_train"])
    table = pd.read_parquet(paths[0])
    if "jpeg" in table:
        image = checks.extra("PIL.Image", "datasets")
        x = np.stack([np.asarray(image.open(io.BytesIO(jpeg)).convert("RGB")) for jpeg in table["jpeg"]])
    else:
        x = table["text"].to_numpy(object)
    return x, table["label"].to_numpy(str), None if name == "rt" else (table["split"] == "test").to_numpy()
