"""Parts against known causes, closed forms and Shapley's definition."""

import dataclasses
import itertools
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import pujax
from pujax.classify.learners import KernelLearner, Training, TreeLearner
from pujax.classify.model import Member
from pujax.classify.reasons import Explainer, top_reasons
from pujax.classify.reasons.finds import expected_finds, rows_to_check
from pujax.classify.reasons.layout import Layout
from pujax.classify.reasons.typical import column_quantiles
from pujax.features import Encoder, RawEncoder, SparseEncoder, TableEncoder, TopicEncoder
from pujax.stopping import Stopping

from conftest import hide_labels, reviews

SAVED = Path(__file__).parents[1] / "saved"


def claims(n, seed=0):
    """Each positive has one of three causes. The second is the commonest level of its column."""
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(
        {
            "claim_id": [f"C{i}" for i in range(n)],
            "amount": rng.lognormal(size=n),
            "noise": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "garage": rng.choice(list("abcdefghijkl"), n, p=[0.12] + [0.08] * 11),
            "filed": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=n), "D"),
            "colour": rng.choice(["red", "blue", None], n),
        }
    )
    causes = pd.DataFrame({"amount": x.amount > 4, "garage": x.garage == "a", "filed": x.filed < "2020-03-15"})
    return x, causes


WITHOUT_NETS = pujax.Recipe((TreeLearner(TableEncoder), KernelLearner(TableEncoder)), Stopping())


@pytest.fixture(
    scope="module", params=[WITHOUT_NETS, pytest.param(None, marks=pytest.mark.slow)], ids=["quick", "default"]
)
def claims_model(request):
    x, causes = claims(3000)
    return pujax.fit(*hide_labels(x, causes.any(axis=1).to_numpy(), 0.5), recipe=request.param)


def by_hand(function, encoder):
    """A model whose log-odds are a function of the encoded rows."""
    member = Member(
        encoder, lambda rows, _: function(rows)[None], np.ones(1), np.zeros(1, int), Training.in_one_go("Own", 1)
    )
    return dataclasses.replace(pujax.load(SAVED / "v3-table.pujax"), members=(member,), intercept=np.zeros(1))


def assert_adds_up(model, x, **options):
    parts = pujax.explain(model, x, **options)
    total = parts.to_numpy(float).sum(1) + parts.attrs["constant"]
    np.testing.assert_allclose(total, pujax.scores(model, x).mean(0), atol=2e-4)
    return parts


def test_the_top_reason_names_the_known_cause(claims_model):
    x, causes = claims(600, seed=1)
    one = causes.sum(axis=1) == 1
    named = pd.Series([line.split(" = ")[0] for line in top_reasons(claims_model, x[one])], x.index[one])
    for cause in causes:
        assert np.mean(named[causes[cause][one]] == cause) > 0.9, cause
    sizes = pujax.importance(claims_model)
    assert set(sizes.index[:3]) == set(causes)
    assert sizes.iloc[3] < sizes.iloc[2] / 2


def test_parts_keep_the_tables_shape_and_do_not_depend_on_other_rows(claims_model, tmp_path):
    x = claims(40, seed=2)[0].iloc[::-1, ::-1].assign(extra=1)
    x.loc[3, ["garage", "filed"]] = "never seen", pd.NaT
    parts = assert_adds_up(claims_model, x)
    assert parts.index.equals(x.index)
    assert parts.columns.equals(x.columns)
    assert not parts[["claim_id", "extra"]].any(axis=None)
    pujax.save(tmp_path / "model", claims_model)
    np.testing.assert_allclose(pujax.explain(pujax.load(tmp_path / "model"), x[5:6]), parts[5:6], atol=1e-5)
    assert pujax.explain(claims_model, x[:0]).shape == (0, 7)


def test_with_a_background_the_constant_is_its_mean_score(claims_model):
    x = claims(100, seed=3)[0]
    parts = assert_adds_up(claims_model, x, background=x)
    np.testing.assert_allclose(parts.mean(), 0, atol=1e-6)
    sizes = pujax.importance(claims_model, x)
    np.testing.assert_allclose(sizes, parts.abs().mean()[sizes.index], atol=1e-6)


def test_kept_quantiles_describe_each_column_and_hold_no_row(claims_model):
    x = claims(2000, seed=4)[0]
    quantiles = pd.DataFrame(column_quantiles(claims_model, x), columns=Layout(claims_model).names)
    assert quantiles.amount.median() == pytest.approx(1, abs=0.1)
    assert quantiles.noise.isna().mean() == pytest.approx(0.1, abs=0.02)
    assert np.mean(quantiles.garage == 0) == pytest.approx(0.12, abs=0.02)
    assert all(column.dropna().is_monotonic_increasing for _, column in quantiles.items())


def test_a_sum_of_terms_gets_each_term_less_its_mean():
    x = np.random.default_rng(0).normal(1, 1, (50, 3))
    terms = np.c_[2 * x[:, 0], np.sin(x[:, 1]), np.zeros(50)]
    model = by_hand(lambda rows: 2 * rows[:, 0] + np.sin(rows[:, 1]), RawEncoder((3,)))
    np.testing.assert_allclose(pujax.explain(model, x, background=x), terms - terms.mean(0), atol=1e-9)


@pytest.mark.parametrize("sparse", [False, True])
def test_pairwise_interactions_get_exactly_their_shapley_values(sparse):
    rng = np.random.default_rng(0)
    x, pairs = np.float32(rng.normal(size=(6, 5)) * (rng.random((6, 5)) < 0.8)), rng.normal(size=(5, 5))

    def score(rows):
        rows = rows.toarray() if scipy.sparse.issparse(rows) else rows
        return np.sum((np.tanh(rows) @ pairs) * rows, 1)

    shapley = np.zeros((6, 5))
    for order in itertools.permutations(range(5)):
        for step, column in enumerate(order):
            before, after = (score(x * np.isin(range(5), order[:end])) for end in (step, step + 1))
            shapley[:, column] += (after - before) / math.factorial(5)
    model, form = by_hand(score, RawEncoder((5,))), np.asarray
    if sparse:
        model, form = by_hand(score, SparseEncoder(None, 5)), scipy.sparse.csr_array
    parts = pujax.explain(model, form(x), background=form(np.zeros((1, 5))))
    np.testing.assert_allclose(parts.to_numpy(float), shapley, atol=1e-5)


def test_an_image_is_explained_by_patches():
    x = np.random.default_rng(0).random((4, 14, 21, 3))
    model = by_hand(lambda rows: rows[:, 3, 20].sum(1), RawEncoder((14, 21, 3)))
    parts = assert_adds_up(model, x)
    assert parts.columns[parts.any()].tolist() == ["[2:4, 18:21]"]
    assert top_reasons(model, x)[0].startswith("patch [2:4, 18:21] (+")
    with pytest.raises(ValueError, match="pass some as background"):
        pujax.importance(model)


@pytest.mark.parametrize("many", [True, pytest.param(False, marks=pytest.mark.slow)], ids=["fit_many", "fit"])
def test_words_are_named_and_add_up_to_their_text(many):
    texts, y = reviews(600)
    positive, unlabeled = hide_labels(texts, y, 0.5)
    model = pujax.fit_many({"liked": positive}, unlabeled)["liked"] if many else pujax.fit(positive, unlabeled)
    good, bad = {"good", "great", "fine", "moving", "fun"}, {"bad", "dull", "poor", "slow", "flat"}
    assert isinstance(model.members[0].encoder, TopicEncoder)
    assert np.mean([line.split('"')[1] in good for line in top_reasons(model, texts[y][:50])]) > 0.9
    ranked = pujax.importance(model, words=True)["text"].index
    assert (set(ranked[:5]), set(ranked[-5:])) == (good, bad)

    x = ["", "Greatest FUN, fun!", "zzz", *texts[:5]]
    assert_adds_up(model, x)
    by_row = pujax.explain(model, x, words=True).groupby("row")["part"].sum().reindex(range(len(x)), fill_value=0)
    log_odds = pujax.scores(model, x)[0]
    np.testing.assert_allclose(by_row, log_odds - log_odds[0], atol=1e-4)
    assert '"greatest"' in top_reasons(model, x)[1]  # by its pieces, since the word itself is new
    assert top_reasons(model, [""]) == ["nothing raises its score"]


@pytest.mark.slow
def test_text_beside_columns_and_a_bias_term():
    (texts, y), rng = reviews(1500), np.random.default_rng(1)
    large = rng.random(1500) < 0.2
    x = pd.DataFrame({"note": texts, "size": rng.normal(5 * large), "desk": rng.choice(["a", "b"], 1500)})
    model = pujax.fit(*hide_labels(x, (y | large), 0.5), bias=["desk"], seeds=2)
    assert assert_adds_up(model, x[:50]).any().all()
    for rows, start in ((y & ~large, 'note has "'), (large & ~y, "size = ")):
        assert np.mean([line.startswith(start) for line in top_reasons(model, x[rows][:50])]) > 0.9
    assert pujax.importance(model).index[-1] == "desk"


@pytest.mark.slow
@pytest.mark.parametrize("form", ["array", "gaps", "sparse"])
def test_an_arrays_columns_go_by_their_numbers(form):
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(1500, 3)), rng.random((1500, 20)) < 0.05]
    y = (x[:, 1] > 1) | (x[:, 9] > 0)
    x[:, 0] = np.where((form == "gaps") & (x[:, 0] > 1), np.nan, x[:, 0])
    rows = scipy.sparse.csr_array(x) if form == "sparse" else x
    model = pujax.fit(*hide_labels(rows, y, 0.5))
    assert assert_adds_up(model, rows[:30]).shape == (30, 23)
    assert pujax.importance(model).index[0] == 1
    assert top_reasons(model, rows[(x[:, 9] > 0) & (x[:, 1] < 0)][:1])[0].startswith("column 9 = 1 (+")


def test_a_text_that_only_the_encoder_understands_is_split_into_passages():
    class Exclaiming(Encoder):
        kind, used = "embeddings", {"text": "text"}

        def encode(self, name, x):
            return x["text"].str.count("!").to_numpy(float)[:, None], None

    model, texts = by_hand(lambda rows: rows[:, 0], Exclaiming()), ["so Odd!! really", "a b " * 7 + "c d!", ""]
    assert assert_adds_up(model, texts)["text"].tolist() == [2, 1, 0]
    assert top_reasons(model, texts)[:2] == ['"odd!!" (+2.00)', '"c d!" (+1.00)']


def saved_cases():
    for path in sorted(SAVED.glob("v*.pujax")):
        version, name = path.stem.split("-", 1)
        if not name.startswith(("rate", "own", "hawkes")):
            files = SAVED.glob(f"{version}*.json")
            case = next(cases[name] for cases in (json.loads(file.read_text()) for file in files) if name in cases)
            marks = [] if path.stem in ("v2-text", "v3-sparse") else [pytest.mark.slow]
            yield pytest.param(path, case["x"], id=path.stem, marks=marks)


@pytest.mark.parametrize(("path", "x"), list(saved_cases()))
def test_models_of_every_format_can_be_explained(path, x, monkeypatch):
    if path.stem.endswith("pretrained"):
        pytest.importorskip("transformers")
        monkeypatch.chdir(path.parent)  # which holds its encoder
    model, x = pujax.load(path), pd.DataFrame(x) if isinstance(x[0], dict) else x
    assert np.any(assert_adds_up(model, x).to_numpy(float))
    assert len(top_reasons(model, x)) == len(x)
    assert pujax.importance(model, x if Explainer(model).lacks_background else None).iloc[0] > 0


def test_reasons_quote_the_values_as_they_were_typed(claims_model):
    x = claims(1)[0].assign(amount=12345.678, garage="a", filed=pd.Timestamp("2020-01-05"))
    (plain,), (typed,) = (
        top_reasons(claims_model, x),
        top_reasons(claims_model, x, x.assign(amount="$12,345.678\n\x1b")),
    )
    assert {part.split(" (")[0] for part in plain.split("; ")} == {"amount = 12346", "garage = a", "filed = 2020-01-05"}
    assert "amount = $12,345.678 ? (+" in typed
    assert top_reasons(claims_model, x, count=1) == [plain.split("; ")[0]]


def test_expected_finds_match_the_truth_and_end_at_the_count(claims_model):
    x, causes = claims(3000)
    y = causes.any(axis=1).to_numpy()
    truth, table = y[hide_labels(x, y, 0.5)[1].index][rows_to_check(claims_model)], expected_finds(claims_model)
    np.testing.assert_allclose(table.expected[[100, 300, 1000]], truth.cumsum()[[99, 299, 999]], rtol=0.2)
    np.testing.assert_allclose(
        table.iloc[-1], [claims_model.hidden, *claims_model.hidden_interval, claims_model.hidden]
    )


def test_a_row_whose_chance_rounds_to_one_is_still_to_be_checked(claims_model):
    log_odds, chances = np.float32([2, 40, 1, -1, 3]), np.float32([0.8, 1, 1, 0.2, 0])
    held = dataclasses.replace(claims_model.held_out, unlabeled=log_odds, hidden=chances, repeated=np.zeros(0, int))
    assert rows_to_check(dataclasses.replace(claims_model, held_out=held)).tolist() == [1, 0, 3]


def test_bad_input_is_named(claims_model):
    x = claims(5)[0]
    for call, message in [
        (lambda: pujax.explain(claims_model, x.drop(columns="amount")), r"lacks the columns \['amount'\]"),
        (lambda: pujax.explain(claims_model, x.assign(amount="much")), "'amount' of x must hold numbers"),
        (lambda: pujax.explain(claims_model, x, background=x[:0]), "background has no rows"),
        (lambda: pujax.explain(claims_model, x, words=True), "reads text"),
        (lambda: top_reasons(claims_model, x, x[:2]), "as_typed has 2 rows"),
        (lambda: pujax.explain(by_hand(np.sum, RawEncoder((3000,))), np.ones((1, 3000))), "at most 2,048"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(TypeError, match="must be a classifier"):
        pujax.importance(x)
