import math
import runpy
from pathlib import Path


def test_the_histograms_follow_the_exact_density():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "survey_figures.py"))
    chains = 20_000
    _, gaps = example["histograms"](chains, times=(0.25, 0.5))
    assert max(gaps) < 1.95 / math.sqrt(chains)  # Kolmogorov's 99.9% point
