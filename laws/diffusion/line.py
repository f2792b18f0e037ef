"""The diffusion in one dimension: its law by splines, and its spectral gap by finite volumes."""

import math
from functools import cached_property

import numpy as np
from scipy.linalg import expm
from scipy.sparse.linalg import LinearOperator, eigsh

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Unsupported
from samplerbench.core.target import NormalLaw, Target
from samplerbench.laws.grid.extent import Extent, extent_of, potential_at
from samplerbench.laws.grid.propagation import Propagator
from samplerbench.laws.grid.refinement import FINER, Bounds, GridEvolution, GridProcess
from samplerbench.laws.grid.space import Feature, Space, graded_edges
from samplerbench.laws.interface import Distance
from samplerbench.laws.tails import GapEstimate, tail_slope

_MOST_CELLS = 1200
_TAYLOR_TERMS = 18
_RISES = (140.0, 280.0, 560.0)  # of V at the ends of ever wider stretches; the last is near underflow
_GAP_ERROR = 3e-5  # relative


class _FokkerPlanck(GridProcess):
    """∂δ/∂t = (δ′ + V′δ)′ for the density less the target's."""

    def __init__(self, target: Target, space: Space, start: NormalLaw) -> None:
        self.space = space
        force, slopes = target.gradient(space.nodes[:, None].copy()), space.splines.slopes_at(space.nodes)
        damping = space.damping(np.abs(target.gradient(space.splines.edges[:, None].copy())[:, 0]))
        flux = slopes.T @ (space.weights[:, None] * (slopes + force * space.basis))
        self._generator = space.fitter()(-flux - damping)
        if not np.isfinite(self._generator).all():
            raise Unsupported("the gradient is not finite everywhere that the law reaches")
        # So short that Taylor's series covers what is left of a time after whole ticks.
        self._tick = 2.0 ** -math.ceil(math.log2(np.linalg.norm(self._generator, 1)))
        identity, mass = np.eye(space.size), np.outer(space.unit, space.splines.integrals)
        change = expm(self._tick * self._generator) @ (identity - mass) - identity
        self._propagator = Propagator(change, np.zeros(space.size), space.of_start(start))

    def coefficients(self, time: float) -> Array:
        ticks, rest = divmod(time, self._tick)
        total = term = self._propagator.after(int(ticks))
        for order in range(1, _TAYLOR_TERMS if rest else 0):
            term = self._generator @ term * (rest / order)
            total = total + term
        return total

    def gap(self) -> float:
        return self._propagator.gap / self._tick


class LineDiffusion(GridEvolution):
    method = "Fokker–Planck grid"

    def __init__(self, target: Target, start: NormalLaw) -> None:
        super().__init__(target, extent_of(target), start)
        self.first_time, self.long_time = self.extent.scale**2 / 16, 1e3 * self.extent.scale**2

    def build(self, bounds: Bounds, level: int, start: NormalLaw | None) -> GridProcess:
        self.target.require(frozenset({"gradient"}), "the law of the diffusion")
        fineness, scale = FINER**-level, self.extent.scale
        spacing, width = 0.4 * fineness, max(math.sqrt(self.start.variance), scale / 50)
        features = [Feature(kink, 0.0, spacing * scale / 8) for kink in self.target.structure.kinks]
        features.append(Feature(float(self.start.mean), 4 * width, spacing * width))
        edges = graded_edges(*bounds, spacing * scale, features, 0.3 * fineness, _MOST_CELLS)
        return _FokkerPlanck(
            self.target, Space(self.target, edges, np.array(self.target.structure.kinks)), self.start
        )

    def distance(self, metric: str, time: float) -> Distance:
        return Distance.of(0.0, 0.0) if time == math.inf else super().distance(metric, time)

    def density(self, x: Array, time: float) -> Array:
        return np.exp(self._start_line.log_target_at(x)) if time == math.inf else super().density(x, time)

    def density_error(self, x: Array, time: float) -> Array:
        return np.zeros_like(x) if time == math.inf else super().density_error(x, time)

    def _gap_within(self, extent: Extent) -> float:
        """Of the diffusion that is reflected at the ends of this stretch."""
        cells = max(2000, math.ceil(20 * (extent.high - extent.low) / self.extent.scale))
        while cells <= 10**6:
            coarse, fine = (_finite_volume_gap(self.target, extent, n) for n in (cells, 2 * cells))
            if abs(fine - coarse) < _GAP_ERROR * fine:
                return (4 * fine - coarse) / 3
            cells *= 4
        raise Unsupported("finer grids do not agree on the spectral gap")

    @cached_property
    def _bulk_gap(self) -> float:
        return self._gap_within(self.extent)

    @cached_property
    def _gap(self) -> GapEstimate:
        """The ends move out until they no longer matter, or until their share can be extrapolated away."""
        if (most := tail_slope(self.target) ** 2 / 4) == 0:
            return GapEstimate(0.0, 0.0)
        gap, width, limit = self._bulk_gap, self.extent.high - self.extent.low, math.nan
        for rise in _RISES:
            extent = extent_of(self.target, rise)
            earlier_gap, earlier_width, earlier_limit = gap, width, limit
            gap, width = self._gap_within(extent), extent.high - extent.low
            # Under exponential tails the slowest modes are waves that fill the stretch, and cost 1/width².
            limit = gap + (gap - earlier_gap) / ((width / earlier_width) ** 2 - 1)
            if abs(gap - earlier_gap) < _GAP_ERROR * gap or abs(limit - earlier_limit) < _GAP_ERROR * gap:
                return GapEstimate(min(limit, most), 1e-4 * min(limit, most))
        if not (error := abs(limit - earlier_limit)) < 1e-2 * limit:
            raise Unsupported("the spectral gap is decided by tails that no grid holds")
        return GapEstimate(min(limit, most), max(error, 1e-4 * limit))

    def gap(self) -> GapEstimate:
        return self._gap

    def relaxation(self) -> float:
        return 1 / self._bulk_gap


def _finite_volume_gap(target: Target, extent: Extent, cells: int) -> float:
    """For the chain with rates exp(−(Vⱼ − Vᵢ)/2)/dx² between neighbours, which keeps π exactly.

    The gap is 1 over the top eigenvalue of its Green's operator on fluxes, whose entries are all positive,
    so that a gap of e⁻¹⁰⁰ has as many digits as one of 1.
    """
    x, spacing = np.linspace(extent.low, extent.high, cells, retstep=True)
    potential = potential_at(target, x)
    if np.ptp(potential) > 600:
        raise Unsupported("the barrier is so high that the spectral gap underflows")
    mass = np.exp(potential.min() - potential)
    mass /= mass.sum()
    resistance = spacing / np.sqrt(np.sqrt(mass[:-1]) * np.sqrt(mass[1:]))
    below, above = np.cumsum(mass)[:-1] * resistance, np.cumsum(mass[::-1])[-2::-1] * resistance
    size = float((below * above).max())

    def green(flux: Array) -> Array:
        from_above = np.append(np.cumsum((above * flux)[:0:-1])[::-1], 0.0)
        image: Array = (above * np.cumsum(below * flux) + below * from_above) / size
        return image

    operator = LinearOperator((cells - 1, cells - 1), green, dtype=np.float64)
    top = eigsh(operator, k=1, v0=np.ones(cells - 1), tol=1e-6, return_eigenvectors=False)
    return float(1 / (top[0] * size))
