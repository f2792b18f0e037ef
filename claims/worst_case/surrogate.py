"""Quick laws on a lattice, which stand in for exact ones during a search."""

import math
from typing import NamedTuple, cast

import numpy as np

from samplerbench.claims.case import Setting
from samplerbench.claims.instruments.instrument import Instrument
from samplerbench.claims.reading import Reading, Unmeasured
from samplerbench.claims.worst_case.lattice import METRICS, RISE, LatticeLaw, Rules
from samplerbench.claims.worst_case.potential_class import PotentialClass
from samplerbench.core.algorithm import Algorithm
from samplerbench.core.errors import Unsupported
from samplerbench.core.registry import resolve
from samplerbench.core.target import NormalLaw
from samplerbench.laws.grid.extent import extent_of
from samplerbench.laws.grid.line_step import LineStep
from samplerbench.laws.grid.noise_rules import SmoothRule
from samplerbench.laws.grid.quadrature import hermite_rule, product_rule, uniform_rule
from samplerbench.laws.step import ProbedStep
from samplerbench.targets.convex_outside_ball.piecewise import Piecewise

_DIFFUSION_STEP = 1e-3  # over L: ULA with this step stands in for the diffusion
_POINTS_IN_SPREAD = 3
_MOST_RUNS = 150_000  # of the step, for the widest member
_FEW_POINTS = 160  # where the matrix is dense, as from a start, or has a wide band, as with a velocity
_VELOCITIES = 5


def _chain(setting: Setting) -> tuple[Algorithm, float]:
    """With its steps in a unit of the claim's time."""
    if not setting.is_diffusion:
        return setting.algorithm, 1.0
    step = _DIFFUSION_STEP / setting.curvature
    return resolve(Algorithm, "ula", step=step).prepared(setting.target), 1 / step


class LatticeSettings(NamedTuple):
    """What the lattices of one search share."""

    shares: list[float]  # how much of a step's spread each random number can make
    normals: int
    speed: float  # the standard deviation of the velocity, or 0 if there is none
    from_start: bool
    spacing: float = math.nan
    resolves_step: bool = False

    @property
    def is_costly(self) -> bool:
        return self.from_start or self.speed > 0 or len(self.shares) > 1

    def rules(self, fineness: int) -> Rules:
        if self.speed:
            nodes, weights = hermite_rule(_VELOCITIES + fineness)
            # Enough for the polynomials in the velocity, whose degree is below the number of their nodes.
            counts = [len(nodes) // 2 + 1] * len(self.shares)
        else:
            nodes, weights = hermite_rule(1)
            counts = [math.ceil((2 + 5 * min(share, 1)) * math.sqrt(fineness)) for share in self.shares]
        if len(counts) == self.normals == 1 and not self.speed:
            z = np.linspace(-6, 6, 12 * _POINTS_IN_SPREAD * fineness + 1)
            bell = np.exp(-z * z / 2) / np.exp(-z * z / 2).sum()
            noise = (z / math.sqrt(bell @ z**2))[:, None], bell
        else:
            uniforms = (uniform_rule(count + 1) for count in counts[self.normals :])
            noise = product_rule([*map(hermite_rule, counts[: self.normals]), *uniforms])
        return Rules(noise, self.normals, (self.speed * nodes, weights))

    @classmethod
    def for_setting(
        cls, setting: Setting, potentials: PotentialClass, from_start: bool
    ) -> "LatticeSettings | None":
        """None unless the step is the same smooth function of the state and noise at every index."""
        algorithm, target = _chain(setting)[0], potentials.quadratic(potentials.L).line
        is_kinetic = algorithm.velocity_variance is not None
        if (is_kinetic and from_start) or type(algorithm).update is Algorithm.update:
            return None
        try:
            step = LineStep(ProbedStep(algorithm, target, np.zeros(1), np.ones(1)), extent_of(target))
            rule = SmoothRule(step)
        except Unsupported:
            return None
        spread = math.hypot(rule.spread, step.position_per_velocity * step.settled_speed)
        if step.step.timed or setting.metric not in METRICS or not spread > 0:
            return None
        speed = step.settled_speed * math.sqrt(algorithm.velocity_variance or 0.0)
        lattice = cls((rule.reach[:, 0] / spread).tolist(), step.step.normals, speed, from_start)
        rules = lattice.rules(1)
        points = _MOST_RUNS / len(rules.noise[1]) / len(rules.velocity[1])
        if is_kinetic or from_start or setting.is_diffusion:
            points = min(points, _FEW_POINTS)
        wanted, span = spread / _POINTS_IN_SPREAD, 2 * (potentials.R + math.sqrt(2 * RISE / potentials.m))
        spacing = min(max(wanted, span / points), (0.5 if from_start else 0.25) / math.sqrt(potentials.L))
        return lattice._replace(spacing=spacing, resolves_step=spacing <= 1.5 * wanted)


class OnLattice(Instrument):
    """For the first coordinate of a member. Its readings have no estimate of their error."""

    name = "law"
    is_exact = True

    def __init__(self, lattice: LatticeSettings, fineness: int = 1) -> None:
        self._lattice, self._spacing = lattice, lattice.spacing / fineness
        self._rules = lattice.rules(fineness)
        self._latest: tuple[Setting, tuple[LatticeLaw, float]] | None = None

    def _law(self, setting: Setting) -> tuple[LatticeLaw, float]:
        if self._latest is None or self._latest[0] != setting:
            self._latest = setting, self._build(setting)
        return self._latest[1]

    def _build(self, setting: Setting) -> tuple[LatticeLaw, float]:
        (algorithm, rate), lattice = _chain(setting), self._lattice
        target = cast(Piecewise, setting.target).line
        start = NormalLaw(*(np.ravel(each)[0] for each in setting.start)) if lattice.from_start else None
        return LatticeLaw(algorithm, target, self._rules, self._spacing, start), rate

    def error(self, setting: Setting, time: float) -> Reading:
        law, rate = self._law(setting)
        value = law.distance(setting.metric, time * rate, keeps_target=setting.is_diffusion)
        if not math.isfinite(value):
            raise Unmeasured("The lattice has no law here.")
        return Reading(value, 0.0, "lattice")

    def relaxation(self, setting: Setting) -> float:
        law, rate = self._law(setting)
        return law.relaxation / rate
