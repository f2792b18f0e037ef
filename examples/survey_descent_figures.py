"""Figures 1 and 2 of García Trillos, Hosseini and Sanz-Alonso, "From Optimization to Sampling Through
Gradient Flows": the gradient flow on the double well, and on a quadratic with a flat direction.

    python examples/survey_descent_figures.py [FOLDER]

The survey gives neither the starts nor the quadratic's coefficients. The paths in Figure 2 are added here.
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import samplerbench as sb
from samplerbench import house_style

STEP = 0.01
STEPS = 400


def paths(method: str, target: str, starts: np.ndarray) -> np.ndarray:
    """(start, STEPS + 1, dim)."""
    run = sb.sample(
        f"{method}:step={STEP}", target, chains=len(starts), steps=STEPS, start=starts, keep=STEPS
    )
    return np.concatenate([starts[:, None], run.draws], axis=1)


def basins() -> Figure:
    x = paths("gradient-flow", "double-well", np.array([[-2.0], [-0.5], [0.0], [0.5], [2.0]]))[:, :, 0]
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.add_subplot(xlabel="t", ylabel="x", xlim=(0, STEP * STEPS))
    axes.plot(STEP * np.arange(STEPS + 1), x.T)
    for well in (-1, 1):
        axes.axhline(well, color="black", linestyle="--", linewidth=0.8)
    return figure


def level_curves() -> Figure:
    spec, start = "gaussian:dim=2,precision=0.2,condition=25", np.array([[-8.0, 2.0]])
    grid = np.stack(np.meshgrid(np.linspace(-10, 10, 201), np.linspace(-3, 3, 121)), axis=2)
    heights = sb.target(spec).potential(grid.reshape(-1, 2)).reshape(grid.shape[:2])
    figure = Figure(figsize=(8, 3.2), layout="constrained")
    axes = figure.add_subplot(xlabel="x₁", ylabel="x₂", aspect="equal", title="V = 0.1x₁² + 2.5x₂²")
    axes.contour(grid[..., 0], grid[..., 1], heights, levels=np.linspace(0.4, 5.2, 9) ** 2, colors="#aab4be")
    for method, label in (("gradient-flow", "gradient flow"), ("newton", "Newton flow")):
        x = paths(method, spec, start)[0]
        axes.plot(*x.T, marker="o", markersize=4, markevery=round(1 / STEP), label=f"{label}, t = 0, 1, …, 4")
    axes.grid(False)
    axes.legend(loc="upper right", framealpha=1)
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs" / "figures"
    folder.mkdir(parents=True, exist_ok=True)
    with house_style():
        basins().savefig(folder / "double-well-flow.png", dpi=130)
        level_curves().savefig(folder / "level-curves.png", dpi=130)
