import numpy as np
import pytest

import samplerbench as sb


def stan_csv(rows, warmup=0, marker=True, header="lp__,accept_stat__,theta.1,theta.2,sigma", **settings):
    settings = {"method": "sample (Default)", "num_samples": len(rows) - warmup, "thin": 1} | settings
    lines = [",".join(["-7.5", "0.9", *map(repr, row.tolist())]) for row in rows]
    if marker:
        lines[warmup:warmup] = ["# Adaptation terminated", "# Step size = 0.7", "# 0.05, 0.06, 1"]
    comments = ["# stan_version_major = 2", *(f"#   {key} = {value}" for key, value in settings.items())]
    return "\n".join([*comments, header, *lines, "# ", "#  Elapsed Time: 0.1 seconds (Warm-up)", "# ", ""])


@pytest.mark.parametrize("marker", [True, False])
@pytest.mark.parametrize(("flag", "warmup"), [("1", 10), ("true", 10), ("0 (Default)", 0), ("false", 0)])
def test_warmup_is_left_out(flag, warmup, marker, points, saved):
    draws = sb.read_draws(saved(stan_csv(points, warmup, marker, save_warmup=flag, num_warmup=10)))
    assert draws.names == ["theta[1]", "theta[2]", "sigma"]
    np.testing.assert_array_equal(draws.values[0], points[warmup:])
    assert ("10 warm-up draws left out" in draws.reading) == (warmup > 0)
    assert "constrained scale" in draws.reading


def test_a_title_is_no_row_of_the_warmup(points, saved):
    draws = sb.read_draws(saved("My fit\n" + stan_csv(points, 10, save_warmup=1)))
    np.testing.assert_array_equal(draws.values[0], points[10:])


def test_thinning_rounds_up(points, saved):
    text = stan_csv(points, 4, marker=False, save_warmup=1, num_warmup=10, thin=3, num_samples=106)
    np.testing.assert_array_equal(sb.read_draws(saved(text)).values[0], points[4:])


def test_fixed_parameters_have_no_warmup(points, saved):
    text = stan_csv(points, marker=False, save_warmup=1, num_warmup=10, algorithm="fixed_param")
    assert sb.read_draws(saved(text)).values.shape == (1, 40, 3)


def test_each_file_is_a_chain(points, saved):
    paths = [saved(stan_csv(half), f"{at}.csv") for at, half in enumerate(np.split(points, 2))]
    np.testing.assert_array_equal(sb.read_draws(*paths).values, points.reshape(2, 20, 3))


def test_statistics_are_read_only_when_asked_for(points, saved):
    assert (sb.read_draws(saved(stan_csv(points)), columns="lp__").values == -7.5).all()


def test_the_first_variational_row_is_the_mean(points, saved):
    text = stan_csv(points, marker=False, method="variational", output_samples=39)
    np.testing.assert_array_equal(sb.read_draws(saved(text)).values[0], points[1:])


def test_an_optimum_is_no_sample(points, saved, refusal):
    assert "'optimize'" in refusal(saved(stan_csv(points, marker=False, method="optimize")))


def test_a_run_that_was_cut_off(points, saved, refusal):
    lines = stan_csv(points, 10, save_warmup=1, num_warmup=10).splitlines(keepends=True)
    assert "promise 30 draws, but it has 25" in refusal(saved("".join(lines[:-8])))
    assert "before its draws begin" in refusal(saved("".join(lines[:12])))
    assert "Line 45 has 4 cells" in refusal(saved("".join(lines[:-8])[:-30]))


def test_runs_joined_in_one_file(points, saved, refusal):
    assert "holds 2 runs" in refusal(saved(stan_csv(points) * 2))


def test_a_fault_is_named_by_its_line_in_the_file(points, saved, refusal):
    points[12, 1] = np.nan
    assert "Line 22, column theta[2]" in refusal(saved(stan_csv(points, 10, save_warmup=1)))


def test_the_diagnostic_file_is_no_sample(points, saved, refusal):
    assert "diagnostic_file" in refusal(saved(stan_csv(points, header="lp__,accept_stat__,mu,p_mu,g_mu")))


def test_generated_quantities_lose_the_warmup_of_their_fit(points, saved, refusal):
    def generated(rows):
        settings = {"method": "generate_quantities", "fitted_params": "/elsewhere/Fit 1.csv"}
        return saved(stan_csv(rows, marker=False, **settings))

    assert "--burn" in refusal(generated(points))
    np.testing.assert_array_equal(sb.read_draws(generated(points), burn=0).values[0], points)
    saved(stan_csv(points + 1, 10, save_warmup=1), "Fit 1.csv")
    for rows in (points, points[10:]):
        np.testing.assert_array_equal(sb.read_draws(generated(rows)).values[0], points[10:])
    assert "may be cut off" in refusal(generated(points[:35]))


@pytest.mark.parametrize(
    "settings",
    [
        {"num_paths": 4, "num_psis_draws": 40, "num_draws": 100},
        {"num_paths": 1, "num_psis_draws": 100, "num_draws": 40},
        {"num_paths": 4, "num_psis_draws": 100, "num_draws": 10, "psis_resample": "false"},
    ],
)
def test_pathfinder_promises_its_length(settings, points, saved, refusal):
    whole, cut = (stan_csv(x, marker=False, method="pathfinder", **settings) for x in (points, points[:35]))
    assert sb.read_draws(saved(whole)).values.shape == (1, 40, 3)
    assert "promise 40 draws, but it has 35" in refusal(saved(cut))
