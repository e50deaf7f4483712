"""The records of a classifier, and its migration from older formats."""

from typing import Any

import numpy as np
from scipy.special import expit

from pujax.storage.schema import entry

ENTRIES = (
    entry("classifier", "classify.model.Model", "members intercept prevalence held_out quantiles"),
    entry("member", "classify.model.Member", "encoder scorer weight seeds training"),
    entry("training", "classify.learners.base.Training", "name stopped epoch history"),
    entry(
        "prevalence",
        "classify.labeling.prevalence.Prevalence",
        "prior interval separable hidden hidden_interval hidden_if_biased basis doubts notes identifier",
    ),
    entry(
        "held-out",
        "classify.estimates.HeldOut",
        "positive unlabeled labeled_share hidden negative repeated stands_for population groups",
    ),
    # Scorers
    entry("net-scorer", "classify.learners.net.NetScorer", "method variables threshold"),
    entry("tree-scorer", "classify.learners.trees.TreeScorer", "trees"),
    entry("kernel-scorer", "classify.learners.kernel.KernelScorer", "frequencies phases coefficients intercept"),
    entry("linear-scorer", "classify.learners.linear.LinearScorer", "coefficients"),
    entry("screened", "features.screening.ScreenedEncoder", "inner kept"),
    entry("ramps", "features.ramps.RampEncoder", "table knots"),
    entry("logits", "methods.base.Method", "net"),
)

_OLD_MOST_DENSE_LEVELS = 512
# Records that kept their fields: each old class's name, its tag, and the fields that old files may lack.
_RETAGGED: dict[str, tuple[str, dict[str, Any]]] = {
    "HeldOut": ("held-out", {}),
    "MLP": ("mlp", {"input_noise": 0.0}),
    "AutoMLP": ("auto-mlp", {}),
    "TableNet": ("table-net", {}),
    "ConvNet": ("conv-net", {"dropout": 0.0}),
    "TextCNN": ("text-cnn", {"word_dropout": 0.0}),
    "TokenEncoder": ("tokens", {}),
    "TopicEncoder": ("topics", {"length": 1.0}),
    "ColumnScales": ("column-scales", {}),
    "Tfidf": ("tf-idf", {"by_characters": False, "composes": False}),
}
_OLD_METHODS = ("PAN", "AGAN", "UPU", "NNPU", "NNPUSB", "GenPU", "PMPU", "Naive", "Supervised", "Bounded", "Tandem")


def from_class_fields(name: str, fields: dict[str, Any]) -> dict[str, Any] | None:
    """The record for a class of formats 1 and 2, whose own parts are already migrated. None if it is another's."""
    if name in _RETAGGED:
        tag, missing = _RETAGGED[name]
        return {"tag": tag, "fields": missing | fields}
    if name in _OLD_METHODS:
        return {"tag": "logits", "fields": {"net": fields["net"]}, "name": name}
    rebuilt: dict[str, Any] = {
        "Model": _model,
        "ArrayEncoder": _array,
        "SparseEncoder": _sparse,
        "TableEncoder": _table,
    }
    return rebuilt[name](**fields) if name in rebuilt else None


def with_count(node: dict[str, Any]) -> dict[str, Any]:
    """Format 4 adds the count and each row's hidden chance, which followed from the prior in those before it."""
    if node.get("tag") != "classifier":
        return node
    node["fields"]["quantiles"] = None
    found, held = (node["fields"][name]["fields"] for name in ("prevalence", "held_out"))
    share, rows = held["labeled_share"], len(held["unlabeled"])
    hidden, *interval = (rows * (prior - share) / (1 - share) for prior in (found["prior"], *found["interval"]))
    found |= {
        "hidden": hidden if found["separable"] or interval[0] == interval[1] else float("nan"),
        "hidden_interval": interval,
        "hidden_if_biased": float("nan"),
        "basis": "given" if interval[0] == interval[1] else "random",
        "doubts": [] if found["separable"] else ["inseparable"],
        "notes": [],
        "identifier": None,
    }
    chances = expit(held["unlabeled"] + np.log1p(-min(share / found["prior"], 1 - 1e-6)))
    held |= {"hidden": chances, "negative": np.zeros(0, np.float32), "repeated": np.zeros(0, int)} | dict.fromkeys(
        ("stands_for", "population", "groups")
    )
    return node


def _record(tag: str, **fields: Any) -> dict[str, Any]:
    return {"tag": tag, "fields": fields}


def _model(**old: Any) -> dict[str, Any]:
    """An old model is one member, which holds only the seeds that did not diverge."""
    diverged, kept = old["diverged"], len(old["epoch"])
    epoch = np.zeros(len(diverged), np.int32)
    epoch[~diverged] = old["epoch"]
    history = {"log_likelihood" if name == "evidence" else name: v for name, v in old["history"]["dict"].items()}
    stopped = np.where(diverged, "diverged", "unknown").tolist()
    member = _record(
        "member",
        encoder=old["encoder"],
        scorer=_record("net-scorer", method=old["method"], variables=old["variables"], threshold=np.zeros(kept, "f")),
        weight=old["slope"],
        seeds=np.arange(kept),
        training=_record(
            "training", name=old["method"]["name"], stopped=stopped, epoch=epoch, history={"dict": history}
        ),
    )
    prevalence = _record("prevalence", prior=old["prior"], interval=old["prior_interval"], separable=old["separable"])
    return _record(
        "classifier", members=[member], intercept=old["shift"], prevalence=prevalence, held_out=old["held_out"]
    )


def _array(gain: Any, columns: Any, row_shape: Any) -> dict[str, Any]:
    if columns is not None:
        return _record("columns", scales=columns, row_shape=row_shape)
    return _record("raw", row_shape=row_shape) if gain is None else _record("pixels", gain=gain, row_shape=row_shape)


def _sparse(gain: Any, width: int, used: Any = None) -> dict[str, Any]:
    return _record("sparse", gain=gain, width=width, kept=used)


def _table(texts: Any, categories: Any, **others: Any) -> dict[str, Any]:
    """Old files do not say how many cells had a level, so none is expected to."""
    coded = [[name, _record("categories", levels=levels, coverage=0.0)] for name, levels in categories]
    table = _record("table", categories=coded, **others)
    dense = not texts["dict"] and sum(len(levels) for _, levels in categories) <= _OLD_MOST_DENSE_LEVELS
    return table if dense else _record("sparse-table", others=table, texts=texts)
