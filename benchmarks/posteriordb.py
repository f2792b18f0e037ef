"""Our NUTS against the reference draws of every posterior in posteriordb that has them.

POSTERIORDB=PATH python benchmarks/posteriordb.py [--sampler SPEC] [--start-at-reference] [POSTERIOR ...]

It needs the extra `stan`. The first run compiles some 35 programs. The exit status is 1 if any disagrees.
"""

import argparse
import os
from pathlib import Path

import numpy as np

import samplerbench as sb
from samplerbench.metrics.diagnostics.ess import mean_ess
from samplerbench.metrics.diagnostics.r_hat import r_hat
from samplerbench.targets.posteriors.posteriordb import entries_in

LARGEST_Z = 4.0  # of some 700 normal scores, one exceeds this in about 1 run of 20
LARGEST_R_HAT = 1.02  # chains that had not mixed would pass by their large errors


def mean_and_error(draws):
    return draws.mean(axis=(0, 1)), draws.std(axis=(0, 1)) / np.sqrt(mean_ess(draws))


def worst_z(ours, reference):
    """The largest gap between two means, over the standard error of both."""
    (first, first_error), (second, second_error) = map(mean_and_error, (ours, reference))
    return np.max(np.abs(first - second) / np.hypot(first_error, second_error))


def compare(name, options):
    """A row of the table, and whether the draws agree."""
    target = sb.target("posteriordb", posterior=name)
    reference = target.truth.reference_draws
    start = reference[0, : options.chains] if options.start_at_reference else None
    sizes = {"chains": options.chains, "draws": options.draws}
    run = sb.sample(options.sampler, target, start=start, seed=options.seed, **sizes)
    centre, mixing = reference.mean(axis=(0, 1)), r_hat(run.draws).max()
    of_means = worst_z(run.draws, reference)
    of_variances = worst_z((run.draws - centre) ** 2, (reference - centre) ** 2)
    agrees = max(of_means, of_variances) < LARGEST_Z and mixing < LARGEST_R_HAT
    cells = f"`{name}`", target.dim, f"{of_means:.1f}", f"{of_variances:.1f}", f"{mixing:.3f}"
    return (*cells, run.divergences.sum(), f"{run.evaluations:,.0f}", "yes" if agrees else "NO"), agrees


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("posteriors", nargs="*")
    parser.add_argument("--sampler", default="nuts:warmup=300,mass=dense")
    parser.add_argument("--start-at-reference", action="store_true", help="so as to avoid minor modes")
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    entries = entries_in(Path(os.environ["POSTERIORDB"]).expanduser() / "posterior_database")
    names = options.posteriors or sorted(name for name in entries if entries[name].reference_posterior_name)
    print("| Posterior | d | Worst z: mean | variance | R-hat | Divergences | Evaluations | Agrees |")
    print("|---" * 8 + "|")
    agreeing = 0
    for name in names:
        try:
            cells, agrees = compare(name, options)
        except sb.Error as error:
            cells, agrees = (f"`{name}`", error), False
        agreeing += agrees
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print(f"\n{agreeing} of {len(names)} agree.")
    return int(agreeing < len(names))


if __name__ == "__main__":
    raise SystemExit(main())
