"""The Langevin claims that the catalogue tries on products only, on small targets that are none."""

from typing import Any

# A bound takes a law in the plane at each of about a hundred steps, so each has one step size.
_PLANE = "radial:dim=2"
_CHANGES: dict[str, dict[str, Any]] = {
    "splitting-w2": {"target": "radial", "assumes": []},
    "ula-kl-bound": {"target": _PLANE, "fixed": {"step": 0.015}},
    "ula-w2-bound": {"target": _PLANE, "fixed": {"step": 0.1}},
    "ula-decreasing-step": {"target": _PLANE, "sweep": {"steps": [1e3, 1e4, 1e5, 1e6, 1e7]}},
    "rwm-scaling": {"target": "radial", "assumes": []},
    "mala-scaling": {"target": "radial", "assumes": []},
}
FURTHER_CLAIMS = [{"name": name, "extends": name} | changes for name, changes in _CHANGES.items()]


def is_no_product(spec: str) -> bool:
    return spec.startswith(("radial", "logistic-regression", "ring")) and not spec.endswith("dim=1")
