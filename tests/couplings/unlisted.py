"""A plug-in of samplers that the catalogue does not use, and of targets that hide their structure."""

from functools import cached_property

import numpy as np
from scipy.fft import dct
from scipy.stats import ortho_group

import samplerbench as sb


@sb.sampler
def euler(x, target, noise, step=0.1, width=1.0):
    """ULA when `width` is 1. Otherwise its limit on a Gaussian is that many times too wide."""
    return x - step * target.gradient(x) + width * np.sqrt(2 * step) * noise.normal(x.shape)


@sb.sampler
def half_order(x, target, noise, step=0.1):
    return x - step * target.gradient(x) + np.sqrt(2 * step * (1 + np.sqrt(step))) * noise.normal(x.shape)


@sb.sampler
def clipped(x, target, noise, step=0.1, most=2.0):
    return x - step * np.clip(target.gradient(x), -most, most) + np.sqrt(2 * step) * noise.normal(x.shape)


@sb.sampler
def heun(x, target, noise, step=0.1):
    kick, slope = np.sqrt(2 * step) * noise.normal(x.shape), target.gradient(x)
    return x - step * (slope + target.gradient(x - step * slope + kick)) / 2 + kick


@sb.sampler
def runge_kutta(x, target, noise, step=0.1):
    """Strong order 3/2 and weak order 2 (Li, Wu, Mackey and Erdogdu 2019)."""
    xi, eta, spread = noise.normal(x.shape), noise.normal(x.shape), np.sqrt(2 * step)
    area = xi / 2 + eta / np.sqrt(12)
    first = x + spread * (area + xi / np.sqrt(6))
    second = x - step * target.gradient(x) + spread * (area - xi / np.sqrt(6))
    return x - step * (target.gradient(first) + target.gradient(second)) / 2 + spread * xi


@sb.sampler
def midpoint(x, target, noise, step=0.1):
    time = step * noise.uniform((len(x), 1))
    before = np.sqrt(2 * time) * noise.normal(x.shape)
    y = x - time * target.gradient(x) + before
    return x - step * target.gradient(y) + before + np.sqrt(2 * (step - time)) * noise.normal(x.shape)


def _free_flight(x, v, noise, time, friction):
    z = friction * time
    lost, variance = -np.expm1(-z), -np.expm1(-2 * z)
    shared = lost**2 / friction / np.sqrt(variance)
    own = np.sqrt(max((2 * (z - lost) - lost**2) / friction**2 - shared**2, 0.0))
    xi, zeta = noise.normal(x.shape), noise.normal(x.shape)
    return x + lost / friction * v + shared * xi + own * zeta, (1 - lost) * v + np.sqrt(variance) * xi


@sb.sampler(velocity=True)
def plain_ubu(x, v, target, noise, step=0.1, friction=2.0):
    x, v = _free_flight(x, v, noise, step / 2, friction)
    return _free_flight(x, v - step * target.gradient(x), noise, step / 2, friction)


@sb.sampler(velocity=True)
def interleaved_obabo(x, v, target, noise, step=0.1, friction=2.0):
    both, decay = noise.normal((*x.shape, 2)), np.exp(-friction * step / 2)
    v = decay * v + np.sqrt(1 - decay**2) * both[:, :, 0] - step / 2 * target.gradient(x)
    x = x + step * v
    return x, decay * (v - step / 2 * target.gradient(x)) + np.sqrt(1 - decay**2) * both[:, :, 1]


@sb.sampler
def metropolis_langevin(x, target, noise, step=0.1, hastings=1.0):
    """MALA when `hastings` is 1."""
    y = x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)
    forth, back = y - x + step * target.gradient(x), x - y + step * target.gradient(y)
    proposal = np.sum(forth**2 - back**2, axis=1) / (4 * step)
    log_ratio = target.potential(x) - target.potential(y) + hastings * proposal
    return np.where((np.log(noise.uniform(len(x))) < log_ratio)[:, None], y, x)


def rotated(spec):
    """The target, turned and given as two bare functions: no draws, no constants and no factors."""
    inner = sb.target(spec)
    turn = ortho_group.rvs(inner.dim, random_state=inner.dim)
    return sb.Target.from_functions(
        inner.dim, lambda x: inner.potential(x @ turn), lambda x: inner.gradient(x @ turn) @ turn.T
    )


@sb.sampler
def minibatch_euler(x, target, noise, step=0.01, batch=64):
    slope = target.minibatch_gradient(x, noise.integers(target.data_size, (len(x), batch)))
    return x - step * slope + np.sqrt(2 * step) * noise.normal(x.shape)


class Turned(sb.Target):
    """Σ y²/2 + log cosh y, where y is a cosine transform of x with stretches from 1 to √condition."""

    name = "turned"
    family = "strongly-convex"
    condition: float = 1.0

    @cached_property
    def _matrix(self):
        return dct(np.eye(self.dim), norm="ortho") * np.geomspace(1, self.condition**0.5, self.dim)

    def potential(self, x):
        y = x @ self._matrix
        return (y * y / 2 + np.logaddexp(y, -y)).sum(axis=1)

    def gradient(self, x):
        y = x @ self._matrix
        return (y + np.tanh(y)) @ self._matrix.T

    @property
    def m(self):
        return 1.0

    @property
    def L(self):
        return 2 * self.condition
