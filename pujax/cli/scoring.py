"""Streaming a table to the models that will score it."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from pujax.classify.model import check_rows
from pujax.cli.cells import opened
from pujax.cli.options import Source

_SAMPLED_ROWS = 2000  # at least, and at most twice as many, by which a streamed table is judged as a whole


def chunks_for(models: list[Any], source: Source) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each chunk as it was typed, and as the models read it.

    A sample of all the rows is checked after the last chunk, and so before any output takes its place.
    """
    columns = {name: kind for model in models for name, kind in getattr(model, "columns", {}).items()}
    if not columns:
        raise ValueError("this file holds no classifier of named columns; open it in Python, with pujax.load")
    file, cells = opened(source, list(columns))
    numbers, dates = ([name for name in columns if columns[name] == kind] for kind in ("number", "date"))

    def chunks() -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
        sample, stride = pd.DataFrame(), 1
        for chunk in file.chunks():
            rows = cells.typed(chunk[list(columns)], numbers, dates)
            sample = pd.concat([sample, rows[::stride]])
            while len(sample) > 2 * _SAMPLED_ROWS:
                sample, stride = sample[::2], 2 * stride
            yield chunk, rows
        for model in models:  # a saved dict may hold models that were fitted apart
            check_rows(model, sample)

    return chunks()
