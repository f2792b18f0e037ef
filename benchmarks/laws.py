"""Times exact laws. Run `python benchmarks/laws.py` on a quiet machine."""

import time

import numpy as np

import samplerbench as sb

CASES = [
    ("ula:step=0.001", "gaussian:dim=1000000", 10**9),
    ("ula:step=0.001", "gaussian:dim=1000000,condition=100", 10**9),
    ("underdamped:step=0.01", "gaussian:dim=1000000,condition=100", 10**9),
    ("ula:step=0.001", "gaussian:dim=256,condition=100,rotated=true", 1000),
    ("ula:step=0.0001", "log-cosh", np.inf),
    ("ula:step=0.0001", "huber", 10**4),
    ("ula:step=0.001", "two-well:a=3", 10**7),
    ("ula:step=0.003", "log-cosh:dim=1000000", np.inf),
    ("ula:step=0.1,decay=0.5", "log-cosh", 1000),
    ("underdamped:step=0.01", "log-cosh", np.inf),
    ("obabo:step=0.05", "huber", 100),
    ("mala:step=0.5", "log-cosh", 5),
]


def main() -> None:
    print("| Algorithm | Target | Step | Method | Seconds |\n|---|---|---|---|---|")
    for algorithm, target, step in CASES:
        # So that no row pays for loading compiled code.
        small = sb.target(target).replace(dim=2) if "dim" in target else target
        sb.sample(algorithm, small, steps=1, chains=2)
        sb.law("ula:step=0.123", "log-cosh")
        began = time.perf_counter()
        method = sb.law(algorithm, target, step).method.item()
        print(f"| `{algorithm}` | `{target}` | {step:,} | {method} | {time.perf_counter() - began:.2g} |")


if __name__ == "__main__":
    main()
