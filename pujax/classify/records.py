"""Checking what the user knows beyond P and U: groups, checked rows, known negatives, weights and bias columns."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from pujax.features import as_rows
from pujax.features.kinds import WITHHELD, named

_TRUTHS = {"true": 1, "yes": 1, "false": 0, "no": 0, "": np.nan}


class Records(NamedTuple):
    """Rows are numbered through P, U and then the known negatives, which `others` holds after those of U."""

    positive: Any
    others: Any
    n_unlabeled: int
    groups: pd.Series | None
    outcome: np.ndarray  # 1, 0 or NaN
    weight: np.ndarray | None
    bias: tuple[Any, Any] | None  # those columns of `positive` and of `others`

    @property
    def n_positive(self) -> int:
        return self.positive.shape[0]

    @property
    def needs_folds(self) -> bool:
        """Whether it holds anything that only a calibration of every row can use."""
        return self.bias is not None or not np.isnan(self.outcome).all()


def records(
    positive: Any, unlabeled: Any, groups: Any, checked: Any, negative: Any, bias: Any, weights: Any
) -> Records:
    """From rows that `as_rows` has checked, and the options of `pujax.fit` as they were given."""
    sets = {"positive": positive, "unlabeled": unlabeled}
    if negative is not None and (rows := as_rows("negative", negative)).shape[0]:
        if isinstance(rows, pd.DataFrame) != isinstance(positive, pd.DataFrame) or (
            not isinstance(rows, pd.DataFrame) and rows.shape[1:] != positive.shape[1:]
        ):
            raise ValueError(f"negative must have rows like those of positive, but its shape is {rows.shape}")
        sets["negative"] = rows
    bias = [] if bias is None else [bias] if isinstance(bias, str | int) else list(bias)
    if bias and not isinstance(positive, pd.DataFrame):
        if scipy.sparse.issparse(positive) or positive.ndim != 2:
            raise ValueError("bias names columns, so the rows must be a table or a flat, dense array")
        sets = {name: pd.DataFrame(x) for name, x in sets.items()}
    options = {"groups": groups, "checked": checked, "weights": weights}
    columns = {str(value).strip(): f"named by {name}" for name, value in options.items() if isinstance(value, str)}
    if isinstance(checked, str):  # P has no use for that column, and need not have it
        checked = _column("checked", checked, "unlabeled", sets["unlabeled"])
    counts = [x.shape[0] for x in sets.values()]
    outcome = [np.full(counts[0], np.nan), _outcomes(checked, counts[1]), *(np.zeros(count) for count in counts[2:])]
    groups = None if groups is None else _for_each_row("groups", groups, sets, None)
    weight = None if weights is None else _weights(_for_each_row("weights", weights, sets, 1.0), counts)

    if columns or bias or (len(sets) > 2 and isinstance(positive, pd.DataFrame)):
        sets = {name: named(name, x).drop(columns=list(columns), errors="ignore") for name, x in sets.items()}
    positive, others, bias_rows = sets.pop("positive"), _stacked(sets), None
    if bias := list(dict.fromkeys(str(name).strip() for name in bias)):
        for name in bias:
            _column("bias", name, "positive", positive), _column("bias", name, "unlabeled", others)
        if len(bias) == positive.shape[1]:
            raise ValueError(
                "bias must leave out at least one column: a rate of labels alone cannot show what is hidden"
            )
        bias_rows = positive[bias], others[bias]
        positive = withholding(positive, dict.fromkeys(bias, "named by bias"))
    return Records(positive, others, counts[1], groups, np.concatenate(outcome), weight, bias_rows)


def withholding(table: pd.DataFrame, reasons: dict[str, str]) -> pd.DataFrame:
    """The table, with columns that no encoder is to read."""
    table = table.copy(deep=False)
    table.attrs[WITHHELD] = table.attrs.get(WITHHELD, {}) | reasons
    return table


def _column(option: str, name: str, set_name: str, x: Any) -> pd.Series:
    if not isinstance(x, pd.DataFrame):
        raise ValueError(f"{option} can name a column only if the rows are a table")
    if name.strip() not in (table := named(set_name, x)):
        raise ValueError(f"{option} names the column {name!r}, which {set_name} lacks; it has {list(table)[:20]}")
    return table[name.strip()]


def _for_each_row(option: str, value: Any, sets: dict[str, Any], blank: Any) -> pd.Series:
    """From a column's name, or from values for P and for U. Known negatives that have none get `blank`."""
    if isinstance(value, str):
        has_it = [name for name, x in sets.items() if name != "negative" or value in getattr(x, "columns", ())]
        value = [_column(option, value, name, sets[name]) for name in has_it]
    if not isinstance(value, tuple | list) or not 2 <= len(value) <= len(sets) or any(np.ndim(v) != 1 for v in value):
        raise ValueError(
            f"{option} must be a column's name, or a pair: a value for each row of positive and of unlabeled"
        )
    parts = [pd.Series(part) for part in value]
    for part, (name, x) in zip(parts, sets.items(), strict=False):
        if len(part) != x.shape[0]:
            raise ValueError(f"{option} has {len(part)} values for {name}, which has {x.shape[0]} rows")
    joined = pd.concat(parts, ignore_index=True)
    return joined.reindex(range(sum(x.shape[0] for x in sets.values())), fill_value=blank)


def _outcomes(checked: Any, count: int) -> np.ndarray:
    if checked is None:
        return np.full(count, np.nan)
    if np.shape(checked) != (count,):
        raise ValueError(
            f"checked must hold a value for each of the {count} unlabelled rows, not shape {np.shape(checked)}"
        )
    cells = pd.Series(checked).reset_index(drop=True)
    if not pd.api.types.is_numeric_dtype(cells):
        cells = cells.astype("string").fillna("").str.strip().str.lower().astype(object).replace(_TRUTHS)
    values = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if (odd := cells.notna().to_numpy() & ~np.isin(values, (0, 1))).any():
        raise ValueError(
            f"checked must hold 1, 0 or NaN for a row that was not looked up, but it has {cells[odd].tolist()[0]!r}"
        )
    return values


def _weights(cells: pd.Series, counts: list[int]) -> np.ndarray:
    weights = pd.to_numeric(cells, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if not np.all((weights >= 0) & (weights < np.inf)):
        raise ValueError("weights must be finite numbers, 0 or more")
    if not (weights[: counts[0]].any() and weights[counts[0] : sum(counts[:2])].any()):
        raise ValueError("the weights of one class, positive or unlabeled, are all zero")
    return weights


def _stacked(sets: dict[str, Any]) -> Any:
    unlabeled, negative = sets["unlabeled"], sets.get("negative")
    if negative is None:
        return unlabeled
    if isinstance(unlabeled, pd.DataFrame):
        if odd := sorted(set(unlabeled) ^ set(negative)):
            raise ValueError(f"negative and unlabeled must have the same columns, but only one has {odd}")
        return pd.concat([unlabeled, negative], ignore_index=True)
    if scipy.sparse.issparse(unlabeled) or scipy.sparse.issparse(negative):
        return scipy.sparse.vstack([scipy.sparse.csr_array(x) for x in (unlabeled, negative)], "csr")
    return np.concatenate([unlabeled, negative])
