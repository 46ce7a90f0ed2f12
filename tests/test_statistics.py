"""The statistics are checked against simulations and SciPy."""

import itertools

import numpy as np
import pytest

from benchhouse.warehouse.stats import arrays, difference, gate, noise, verdicts
from benchhouse.warehouse.stats.past import Past
from benchhouse.warehouse.stats.steps import find_steps
from benchhouse.warehouse.stats.thresholds import normal_threshold


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def stats():
    """SciPy is slow to import, so only the test process that needs it does so."""
    from scipy import stats

    return stats


def test_a_median_of_the_largest_values_does_not_overflow():
    values = np.array([[-1.7e308, 1.7e308], [1.7e308, 1.7e308]])
    assert list(arrays.median(values)) == list(arrays.narrow_median(values)) == [0, 1.7e308]


def test_row_quantiles_skip_nan(rng):
    values = np.where(rng.random((50, 9)) < 0.3, np.nan, rng.normal(size=(50, 9)))
    for share in (0.25, 0.5):
        assert arrays.quantile(values, share) == pytest.approx(
            np.nanquantile(values, share, axis=1)
        )


@pytest.mark.parametrize("width", range(1, 7))
def test_the_narrow_median_is_the_median_to_the_bit(rng, width):
    values = np.where(rng.random((200, 20)) < 0.4, np.nan, rng.normal(size=(200, 20)))
    windows = arrays.preceding(values, width)
    np.testing.assert_array_equal(arrays.narrow_median(windows), arrays.median(windows))


@pytest.mark.parametrize("width", [3, 5])
@pytest.mark.parametrize("shape", [(1, 2), (3, 7), (500, 40)])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_running_medians_are_those_of_the_sorted_windows(rng, width, shape, gaps):
    values = np.where(rng.random(shape) < gaps, np.nan, rng.normal(size=shape).round(1))
    for found, windows in (
        (arrays.median_before(values, width), arrays.preceding(values, width)),
        (arrays.median_after(values, width), arrays.preceding(values[:, ::-1], width)[:, ::-1]),
    ):
        np.testing.assert_array_equal(found, arrays.quantile(windows, 0.5))


@pytest.mark.parametrize("most", [5, 2**62])
def test_the_stable_order_is_numpys(rng, most):
    numbers = rng.integers(most, size=200)
    assert list(arrays.stable_order(numbers)) == list(np.argsort(numbers, kind="stable"))


def test_noise_is_a_standard_deviation_and_knows_its_own_error(rng):
    history = rng.normal(0, 0.05, (3000, 30))
    alone = [noise.noise_of(residuals[None]) for residuals in noise.residuals(history)]
    logs = np.log([estimate.sigma[0] for estimate in alone])
    assert np.exp(logs.mean()) == pytest.approx(0.05, rel=0.03)
    assert logs.std() == pytest.approx(alone[0].uncertainty[0], rel=0.1)


def test_a_step_is_not_noise_but_an_outlier_is(rng):
    history = np.tile(rng.normal(0, 0.01, 40), (3, 1))
    history[1, 20:] += 0.5
    history[2, 20] += 0.5
    plain, stepped, with_outlier = noise.noise_of(noise.residuals(history)).sigma
    assert stepped == pytest.approx(plain, rel=0.2)
    assert with_outlier > 5 * plain


def test_a_quiet_series_keeps_its_own_noise_among_noisy_ones(rng):
    sigmas = np.repeat([0.003, 0.1], 50)
    found = noise.noise_of(noise.residuals(rng.normal(size=(100, 60)) * sigmas[:, None])).sigma
    assert np.median(found[:50]) == pytest.approx(0.003, rel=0.15)


@pytest.mark.parametrize(("runs", "uncertainty"), [(1, 0.0), (1, 0.3), (2, 0.15)])
def test_the_normal_threshold_is_exceeded_as_often_as_asked(rng, runs, uncertainty):
    size = 400_000
    rise = rng.normal(size=(size, runs)).min(axis=1) - rng.normal(size=(size, 5)).max(axis=1)
    scores = rise / np.exp(rng.normal(0, uncertainty, size))
    exceeded = np.mean(scores > normal_threshold(0.005, runs, uncertainty))
    assert exceeded == pytest.approx(0.005, rel=0.1)


def threshold(history):
    check = gate.WholeCheck(0.05, len(history), 1)
    scores = gate.score_suite(Past.of(history), history[:, -1:], np.full(len(history), 0.02), check)
    return np.median(scores.detectable / scores.noise) - 1.16  # the mean of the highest of five


def test_false_alarms_in_the_past_raise_the_threshold_and_real_steps_do_not(rng):
    quiet = rng.normal(0, 0.01, (200, 60))
    noisy, stepped = quiet.copy(), quiet.copy()
    for row, column in enumerate(range(10, 55, 3)):
        noisy[row, column] += 0.3
        stepped[row, column:] += 0.3
    assert threshold(noisy) > 3 * threshold(quiet)
    assert threshold(stepped) == pytest.approx(threshold(quiet), rel=0.15)


def test_a_noisy_suites_threshold_grows_with_the_number_of_suites(rng):
    history = rng.normal(0, 0.01, (200, 30))
    history[np.arange(20), np.arange(6, 26)] += rng.uniform(0.1, 0.4, 20)

    def detectable(suites):
        check = gate.WholeCheck(0.05, 200, suites)
        return gate.score_suite(
            Past.of(history), history[:, -1:], np.full(200, 0.02), check
        ).detectable[-1]

    assert detectable(1) < detectable(4) < detectable(40)


def test_leaving_out_past_false_alarms_changes_no_regression(rng):
    found = []
    for _ in range(60):
        history = rng.standard_t(rng.choice([2, 30]), (120, 30)) * 0.01
        runs = rng.normal(0, 0.01, (120, rng.integers(1, 4)))
        runs[: rng.choice([0, 1, 5, 40])] += rng.uniform(0, 0.15)
        given = Past.of(history), runs, np.full(120, 0.02), gate.WholeCheck(0.05, 120, 1)
        found.append((regressed := gate.score_suite(*given).regressed).any())
        assert list(gate.find_regressed(*given).regressed) == list(regressed)
    assert 10 < sum(found) < 50


def test_a_larger_suite_has_a_higher_threshold(rng):
    assert (
        threshold(rng.normal(0, 0.002, (3000, 30)))
        > threshold(rng.normal(0, 0.002, (30, 30))) + 0.5
    )


@pytest.mark.parametrize(("m", "n", "digits"), [(4, 4, 9), (5, 12, 9), (10, 10, 1), (60, 45, 9)])
def test_the_rank_test_agrees_with_scipy(stats, rng, m, n, digits):
    one, other = rng.normal(size=(30, m)).round(digits), rng.normal(0.7, 1, (30, n)).round(digits)
    wanted = [
        stats.mannwhitneyu(
            a, b, method="exact" if m < 20 and len({*a, *b}) == m + n else "asymptotic"
        )
        for a, b in zip(one, other, strict=True)
    ]
    padded = np.pad(one, ((0, 0), (3, 0)), constant_values=np.nan)
    assert difference.rank_p(padded, other) == pytest.approx([test.pvalue for test in wanted])


@pytest.mark.parametrize(("p", "freedom"), list(itertools.product([0.2, 0.05, 0.001], [4, 30])))
def test_students_p_is_close_to_scipys(stats, p, freedom):
    score = np.array([stats.t.isf(p / 2, freedom)])
    assert difference.student_p(score, np.array([freedom])) == pytest.approx([p], rel=0.2)


@pytest.mark.parametrize("seed", range(12))
def test_negating_the_data_swaps_regressed_and_improved(seed):
    """The series have heavy tails, steps and histories of any length, and some cross zero."""
    rng, runs = np.random.default_rng(seed), 1 + seed % 4
    values = np.exp(rng.choice([0.003, 0.03], (150, 1)) * rng.standard_t(3, (150, 30 + runs)))
    starts = rng.choice([27, 28, 29, 30, 30, 30, 99], (150, 1))
    values *= np.where(np.arange(30 + runs) >= starts, rng.lognormal(0, 0.2, (150, 1)), 1)
    values[np.arange(30 + runs) < rng.choice([0, 0, 15, 25, 29], (150, 1))] = np.nan
    values[:10] -= 1
    found = judged(*np.hsplit(values, [30])).verdict
    assert {"regressed", "improved"} <= set(found)
    for other in (judged(*np.hsplit(-values, [30])), judged(*np.hsplit(values, [30]), sign=-1)):
        assert list(found == "regressed") == list(other.verdict == "improved")
        assert list(found == "improved") == list(other.verdict == "regressed")


def test_series_that_slow_together_stand_out_from_heavy_tails(rng):
    red, caught = [], []
    for _ in range(10):
        history, head = np.hsplit(np.exp(0.005 * rng.standard_t(4, (200, 61))), [60])
        red.append("regressed" in judged(history, head).verdict)
        head[:8] *= 1.05
        caught += list(judged(history, head).verdict[:8] == "regressed")
    assert sum(red) <= 1 and np.mean(caught) > 0.7


def test_steps_are_found_where_they_are_and_outliers_are_not(rng):
    values = rng.normal(1, 0.01, (5, 80))
    values[0, 30:] *= 1.1
    values[1, 20:50] *= 0.5
    values[2, [10, 40, 41, 79]] *= 9
    values[3, :25] = np.nan
    values[3, 60:] *= 1.2
    values[4] = np.where(np.arange(80) < 70, 0, 3)
    found = find_steps(values)
    assert list(zip(found.row, found.column, strict=True)) == [
        (0, 30),
        (1, 20),
        (1, 50),
        (3, 60),
        (4, 70),
    ]
    assert found.change == pytest.approx([0.1, -0.5, 1, 0.2, np.inf], abs=0.02)


def test_plain_noise_has_no_steps(rng):
    assert len(find_steps(rng.normal(1, 0.03, (2000, 60))).row) == 0


def judged(history, runs, sign=1, threshold=0.1, samples=None):
    size = len(history)
    same = (np.full(size, value) for value in (float(sign), 0, 0.02, threshold))
    samples = samples or [np.full((size, 1), np.nan)] * 2
    return verdicts.judge(verdicts.Evidence(history, runs, *samples, *same), 0.05)


@pytest.mark.parametrize(("sign", "level"), [(1, 5), (-1, 5), (1, -5)])
@pytest.mark.parametrize("runs", [1, 2, 3])
@pytest.mark.parametrize("length", [1, 3, 7, 8, 40])
def test_detectable_is_where_a_slowdown_becomes_regressed(rng, length, runs, sign, level):
    """The series are quiet or noisy, and the last two had an outlier and a step."""
    history = level * rng.normal(1, np.resize([0.002, 0.01, 0.03], 12)[:, None], (12, length))
    history[-2, length // 2] += sign
    history[-1, -2:] += sign
    same = np.tile(history[:, -1:], runs)
    before = judged(history, same, sign)
    for row in (0, 1, 2, -2, -1):
        base = before.base[row]
        for share, caught in ((1.03, True), (0.97, False)):
            head = same.copy()
            head[row] = base + sign * abs(base) * share * before.detectable[row]
            assert (judged(history, head, sign).verdict[row] == "regressed") == caught, row


def test_wide_samples_raise_what_a_short_history_can_detect():
    def at(head):
        samples = np.array([[0.5, 0.8, 1, 1.2, 1.5]])
        return judged(np.ones((1, 1)), np.full((1, 1), head), samples=[samples, head * samples])

    assert at(1.0).detectable == pytest.approx([0.5])
    assert (at(1.49).verdict[0], at(1.51).verdict[0]) == ("suspect", "regressed")


@pytest.mark.parametrize(
    ("series", "length", "heads", "threshold", "verdict"),
    [
        (1, 1, [1.15], 0.1, "suspect"),
        (1, 1, [1.2], 0.1, "regressed"),
        (50, 1, [1.3], 0.1, "suspect"),
        (50, 1, [1.3] * 2, 0.1, "regressed"),
        (50, 1, [1.12] * 2, 0.1, "suspect"),
        (50, 1, [1.12] * 3, 0.1, "regressed"),
        (3000, 1, [1.4], 0.1, "regressed"),
        (3000, 3, [1.3], 0.1, "regressed"),
        (50, 3, [1.07], 0.1, "unchanged"),
        (50, 3, [1.07], 0.03, "regressed"),
        (50, 3, [1.3] * 3, 0.5, "unchanged"),
    ],
)
@pytest.mark.parametrize("slowed", [slice(1), slice(None, None, 3)])
def test_a_short_history_needs_more_the_less_it_shows(
    rng, slowed, series, length, heads, threshold, verdict
):
    history, runs = np.hsplit(rng.normal(1, 0.001, (series, length + len(heads))), [length])
    runs[slowed] *= heads
    assert set(judged(history, runs, threshold=threshold).verdict[slowed]) == {verdict}


def test_a_suite_that_slows_as_a_whole_is_not_taken_for_noise(rng):
    runs = rng.uniform(1.2, 3, (100, 1))
    assert set(judged(np.ones((100, 1)), runs).verdict) == {"regressed"}


@pytest.mark.parametrize("length", [1, 2, 4])
def test_a_short_history_borrows_the_noise_of_its_suite(rng, length):
    history, runs = np.hsplit(rng.lognormal(0, 0.2, (100, length + 1)), [length])
    history[0], runs[0] = 1, 1.4
    assert judged(history, runs).verdict[0] == "suspect"


@pytest.mark.parametrize(
    ("erratic", "runs", "verdict"), [(2, 1, "regressed"), (5, 1, "suspect"), (5, 2, "regressed")]
)
def test_a_new_series_is_allowed_the_outliers_of_its_suite(erratic, runs, verdict):
    history, head = np.ones((20, 12)), np.ones((20, runs))
    history[:erratic, 5], history[-5:, :-3], head[-1] = 1.6, np.nan, 1.5
    assert judged(history, head).verdict[-1] == verdict
