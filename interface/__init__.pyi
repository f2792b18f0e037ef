# The public names. Type checkers read this file, and `__init__.py` loads from it.

from .algorithms.libraries.jax_kernel import jax_kernel as jax_kernel
from .claims.quantity import Quantity as Quantity
from .claims.reading import Reading as Reading
from .comparison import compare as compare
from .conformance.targets import check_target as check_target
from .core.algorithm import Algorithm as Algorithm
from .core.errors import Error as Error
from .core.metric import Estimate as Estimate
from .core.metric import Metric as Metric
from .core.mirror import MirrorMap as MirrorMap
from .core.nonsmooth import NonsmoothTerm as NonsmoothTerm
from .core.state import State as State
from .core.target import NormalLaw as NormalLaw
from .core.target import Target as Target
from .engine.decorators import external as external
from .engine.decorators import sampler as sampler
from .engine.driver import Run as Run
from .engine.driver import sample as sample
from .formats.draws import read_draws as read_draws
from .laws.birth_death import birth_death_law as birth_death_law
from .laws.chain_law import chain_law as chain_law
from .laws.chain_law import law as law
from .laws.diffusion_law import diffusion_law as diffusion_law
from .laws.diffusion_law import spectral_gap as spectral_gap
from .laws.discrete_noise import sde_bias as sde_bias
from .lookup import algorithm as algorithm
from .lookup import target as target
from .measuring import measure as measure
from .metrics.diagnostics.ess import bulk_ess as bulk_ess
from .metrics.diagnostics.ess import mean_ess as mean_ess
from .metrics.diagnostics.ess import tail_ess as tail_ess
from .metrics.diagnostics.r_hat import r_hat as r_hat
from .metrics.scoring import differs as differs
from .metrics.scoring import score as score
from .metrics.transport.bures import bures_wasserstein as bures_wasserstein
from .metrics.transport.exact import wasserstein as wasserstein
from .metrics.transport.sliced import sliced_wasserstein as sliced_wasserstein
from .reporting import report as report
from .reports.style import house_style as house_style
from .running import run as run
from .studies.reference_runs import make_reference as make_reference
from .studies.results import load as load
from .tracing.loops import repeat as repeat
from .verification import verify as verify

__version__: str
