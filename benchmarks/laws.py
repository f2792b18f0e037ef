"""Times exact laws, for docs/laws.md. Run `python -m benchmarks.laws` on an idle machine."""

from benchmarks.rate_timing import Feature, main

FEATURES = [
    Feature("`affine`, by dimension", "bias underdamped:step=0.01 gaussian:dim={},condition=9", (2, 10**5)),
    Feature("`grid, product`, by dimension", "bias ula:step=0.003 log-cosh:dim={}", (2, 10**4)),
    Feature("`rotated`, by dimension", "bias ula:step=0.1 rotated-log-cosh:dim={}", (2, 30)),
    Feature("`moments`, by dimension", "bias randomised-midpoint:step=0.1 gaussian:dim={}", (2, 1000)),
    Feature("`kinetic grid`, by step size", "bias underdamped:step={} log-cosh", (0.3, 0.05)),
    Feature("`Metropolis grid`, by steps", "error mala:step=0.5 log-cosh --steps={}", (1, 3)),
    Feature("`grid`, decaying step, by steps", "error ula:step=0.1,decay=0.5 log-cosh --steps={}", (10, 100)),
    Feature("`quantiles`, by steps", "error gradient-descent:step=0.01 log-cosh --steps={}", (3, 100)),
    Feature("`plane grid`, by steps", "error ula:step=0.003 radial:dim=2 --steps={}", (5, 100)),
    Feature("`fisher`, by dimension", "bias ula:step=0.1 log-cosh:dim={} --metric=fisher", (1, 100)),
]

if __name__ == "__main__":
    main(__doc__, FEATURES)
