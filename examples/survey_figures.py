"""Figures 3 and 4 of García Trillos, Hosseini and Sanz-Alonso, "From Optimization to Sampling Through
Gradient Flows": Langevin dynamics on the double well V = 3x⁴/8 − 3x²/4, with the exact density added.

    python examples/survey_figures.py [FOLDER]

The survey does not give its start. Here the histograms start a little right of the barrier's top.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.integrate import cumulative_trapezoid

import samplerbench as sb
from samplerbench import NormalLaw, diffusion_law, house_style

TARGET = "double-well"
STEP = 0.001
TIMES = (0.25, 0.5, 50.0)
START = NormalLaw(0.25, 0.01)


def trajectories() -> Figure:
    starts, steps = np.array([-2.0, -0.5, 0.0, 0.5, 2.0]), round(10 / STEP)
    run = sb.sample(f"ula:step={STEP}", TARGET, chains=5, steps=steps, start=starts, keep=steps)
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.add_subplot(xlabel="t", ylabel="x", xlim=(0, 10))
    axes.plot(STEP * np.arange(steps + 1), np.c_[starts, run.draws[:, :, 0]].T, linewidth=0.5)
    for well in (-1, 1):
        axes.axhline(well, color="black", linestyle="--", linewidth=0.8)
    return figure


def histograms(chains: int = 10**5, times: tuple[float, ...] = TIMES) -> tuple[Figure, list[float]]:
    """The figure, and at each time the largest error of the chains' distribution function."""
    law, grid = diffusion_law(TARGET, START), np.linspace(-3, 3, 1201)
    figure, gaps = Figure(figsize=(10, 3), layout="constrained"), []
    panels = figure.subplots(1, len(times), sharey=True, squeeze=False)[0]
    for axes, time in zip(panels, times, strict=True):
        run = sb.sample(f"ula:step={STEP}", TARGET, chains=chains, steps=round(time / STEP), start=START)
        x, density = np.sort(run.positions[:, 0]), law.density(grid, time, absolute_error=1e-3)
        exact = cumulative_trapezoid(density, grid, initial=0)
        gaps.append(float(np.abs(np.searchsorted(x, grid) / chains - exact).max()))
        axes.hist(x, bins=80, range=(-3, 3), density=True, color="#9ec5e8", label=f"{chains:,} chains")
        axes.plot(grid, density, color="#0b3c6d", linewidth=1.3, label="exact density")
        axes.plot(grid, law.density(grid, np.inf), "--", color="#b3261e", linewidth=0.9, label="target")
        axes.set(title=f"t = {time:g}", xlabel="x", xlim=(-3, 3))
    panels[-1].legend(frameon=False)
    return figure, gaps


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs" / "figures"
    folder.mkdir(parents=True, exist_ok=True)
    with house_style():
        trajectories().savefig(folder / "double-well-trajectories.png", dpi=130)
        figure, gaps = histograms()
        figure.savefig(folder / "double-well-histograms.png", dpi=130)
    for time, gap in zip(TIMES, gaps, strict=True):
        print(f"t = {time:g}: the distribution functions differ by at most {gap:.4f}")
