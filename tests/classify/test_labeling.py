import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit, logit

from pujax.classify.blending import blend_weights
from pujax.classify.labeling import AtRandom, Observed, Scores, audit, likelihood, rowwise
from pujax.classify.labeling.conclusion import conclude
from pujax.classify.labeling.summary import calibrate

RNG = np.random.default_rng(0)
POS, UNL = RNG.normal(3, 1, 300), RNG.normal(3 * (RNG.random(3000) < 0.3))


@pytest.mark.parametrize("slope", [0.5, 3.0, 12.0])
@pytest.mark.parametrize("alpha", [0.01, 0.3, 0.9])
def test_the_grid_matches_the_equation_row_by_row(slope, alpha):
    histogram = likelihood.Histogram.of(Scores(POS, UNL))
    z, labeled = np.repeat(histogram.z.astype(float), histogram.rows.astype(int)), histogram.labeled
    positives = len(POS) + alpha * len(UNL)
    intercept = optimize.brentq(lambda b: expit(slope * z + b).sum() - positives, -300, 300)
    found = likelihood.matching_intercepts(histogram, np.array([slope]), np.array([alpha]))
    assert found.item() == pytest.approx(intercept, abs=0.01)
    chance = len(POS) / positives * expit(slope * histogram.z.astype(float) + intercept)
    rows, flat = histogram.rows, histogram.labeled_rate
    expected = (stats.binom.logpmf(labeled, rows, chance) - stats.binom.logpmf(labeled, rows, flat)).sum()
    chances = likelihood.positive_chances(histogram, np.array([slope]), found)
    if expected > -1000:  # beyond that, float32 has rounded the impossible
        assert likelihood.log_likelihood(histogram, chances).item() == pytest.approx(expected, abs=0.5, rel=2e-3)


def test_calibration_recovers_the_log_odds_of_two_gaussians():
    rng = np.random.default_rng(1)
    pos, unl = rng.normal(4, 1, 50_000), rng.normal(4 * (rng.random(200_000) < 0.3))
    finding = conclude(AtRandom(), 5 * np.r_[pos, unl] + 7, Observed.plain(len(pos), len(unl), single=False), None)
    intercept, slope = finding.coefficients
    # Three standard errors of the prior: P's 50,000 rows fix it to about 0.3/√50,000.
    assert finding.alphas[0] == pytest.approx(0.3, abs=0.004)
    assert np.abs(expit(slope * (5 * unl + 7) + intercept) - expit(4 * unl - 8 + logit(0.3))).mean() < 0.004


def test_the_interval_covers_95_percent_of_draws():
    draws, covered = 200, 0
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        y = rng.random(2000) < (alpha := rng.uniform(0.05, 0.9))
        fit = calibrate(Scores(rng.normal(3, 1, 150), rng.normal(3 * y)))
        covered += fit.low <= alpha <= fit.high
    assert covered >= stats.binom.ppf(0.01, draws, 0.95)


def test_scores_that_are_all_alike_say_nothing():
    finding = conclude(AtRandom(), np.ones(100), Observed.plain(20, 80), None)
    assert (finding.doubts, finding.alphas[1:].tolist()) == (("inseparable",), [0, 1])


def test_more_rows_do_not_widen_the_interval():
    rng, widths = np.random.default_rng(0), []
    for count in 10_000, 100_000, 1_000_000:
        fit = calibrate(Scores(rng.normal(2, 1, count // 20), rng.normal(2 * (rng.random(count) < 0.15))))
        widths.append(fit.high - fit.low)
    assert widths == sorted(widths, reverse=True)


def test_each_rows_likelihood_and_its_derivatives():
    observed = Observed.plain(1, 3)._replace(outcome=np.array([np.nan, 1, 0, np.nan]))
    g, h = np.array([0.3, -1.0, 2.0, 0.5]), np.array([-1.0, 0.2, 0.0, 1.5])
    (p, e), (values, by_g, by_h) = expit([g, h]), rowwise.log_likelihood(g, h, observed)
    np.testing.assert_allclose(np.exp(values), [p[0] * e[0], p[1] * (1 - e[1]), 1 - p[2], 1 - p[3] * e[3]])
    for slope, moved in (by_g, (g + 1e-6, h)), (by_h, (g, h + 1e-6)):
        np.testing.assert_allclose(slope, (rowwise.log_likelihood(*moved, observed)[0] - values) / 1e-6, atol=1e-5)


@pytest.mark.parametrize("top", [0, 150])
def test_an_audit_covers_however_wrong_the_labels_were_and_beats_the_sample_alone(top):
    draws, covered, widths = 60, 0, []
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        y = rng.random(4000) < 0.2
        guess, checked = rng.uniform(0.5, 3) * rng.normal(2 * y) - rng.uniform(2, 7), np.arange(4000) < 200
        checked[np.argsort(-guess)[:top]] = True
        _, low, high = audit.fit(guess, np.where(checked, y, np.nan), np.ones(4000)).alphas
        covered += low <= y.mean() <= high
        widths.append(high - low)
    assert covered >= stats.binom.ppf(0.01, draws, 0.95)
    assert np.mean(widths) < 0.85 * 2 * 1.96 * np.sqrt(0.2 * 0.8 / 200)


def test_checks_of_the_top_alone_are_no_audit():
    guess = np.linspace(5, -5, 2000)
    assert audit.fit(guess, np.where(guess > 3, 1.0, np.nan), np.ones(2000)) is None


def test_the_blend_mixes_what_is_independent_and_drops_noise():
    rng = np.random.default_rng(0)
    y = np.r_[np.ones(1000), rng.random(5000) < 0.3]
    scores = rng.normal(size=(3, len(y))) + np.outer([1.5, 0, 1.5], y)
    weights = blend_weights(scores, Observed.plain(1000, 5000))
    assert weights[1] == 0
    np.testing.assert_allclose(weights, [0.5, 0, 0.5], atol=0.11)
