"""Times couplings, for docs/couplings.md. Run `python -m benchmarks.couplings` on an idle machine."""

from benchmarks.rate_timing import Feature, main

DIMS = (3, 100)
FEATURES = [
    Feature("`bias`", "bias heun:step=0.05 radial:dim={}", DIMS),
    Feature("`weak-error`", "weak-error ula:step=0.05 radial:dim={} --observable=r^2", DIMS),
    Feature("`strong-error`", "strong-error heun:step=0.05 radial:dim={}", DIMS),
    Feature("`asymptotic-variance`", "asymptotic-variance ula:step=0.2 radial:dim={} --observable=x1", DIMS),
    Feature("`contraction`", "contraction ula:step=0.1 radial:dim={}", DIMS),
    Feature("`gap` of MALA", "gap mala:step=0.1 radial:dim={}", DIMS),
]

if __name__ == "__main__":
    main(__doc__, FEATURES, ["radial:dim=100"])
