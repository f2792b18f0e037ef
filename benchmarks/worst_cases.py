"""Times the search, for docs/worst-case.md. Run `python -m benchmarks.worst_cases` on an idle machine."""

from benchmarks.rate_timing import Feature, main

FEATURES = [
    Feature("A sampler's bias, by step size", "bias heun:step={} worst-case:m=1,L=4", (0.1, 0.005)),
    Feature(
        "An optimiser, by steps",
        "suboptimality gradient-descent:step=1 worst-case:m=0,L=1 --steps={}",
        (2, 20),
    ),
]

if __name__ == "__main__":
    main(__doc__, FEATURES, ["worst-case:m=0.4,L=1.6"])
