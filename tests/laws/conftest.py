"""Samplers that are not built in, and a reference that shares no code with the laws."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm

import samplerbench as sb


def euler(x, target, noise, step=0.1, temperature=1.0, centre=0.0):
    return x - step * target.gradient(x - centre) + np.sqrt(2 * step * temperature) * noise.normal(x.shape)


def averaged_noise(x, v, target, noise, step=0.1):
    """Leimkuhler and Matthews' scheme, with the last noise as the velocity."""
    z = noise.normal(x.shape)
    return x - step * target.gradient(x) + np.sqrt(step / 2) * (v + z), z


def heavy(x, v, target, noise, step=0.1, inverse_mass=4.0):
    refresh = np.sqrt(inverse_mass * -np.expm1(-4 * step)) * noise.normal(x.shape)
    v = np.exp(-2 * step) * v + refresh - step * inverse_mass * target.gradient(x)
    return x + step * v, v


def heun(x, target, noise, step=0.1):
    z, g = np.sqrt(2 * step) * noise.normal(x.shape), target.gradient(x)
    return x - step / 2 * (g + target.gradient(x - step * g + z)) + z


def theta_method(x, target, noise, step=0.1, theta=0.5):
    y = known = x - step * (1 - theta) * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)
    for _ in range(25):
        y = known - step * theta * target.gradient(y)
    return y


def multiplicative(x, target, noise, step=0.1):
    mobility = 1 + np.sin(x) / 2
    drift = np.cos(x) / 2 - mobility * target.gradient(x)
    return x + step * drift + np.sqrt(2 * step * mobility) * noise.normal(x.shape)


def tamed(x, target, noise, step=0.1):
    g = target.gradient(x)
    g = g / (1 + step * np.linalg.norm(g, axis=1, keepdims=True))
    return x - step * g + np.sqrt(2 * step) * noise.normal(x.shape)


def clipped(x, target, noise, step=0.1, limit=20.0):
    g = target.gradient(x)
    g = g * np.minimum(1, limit / np.linalg.norm(g, axis=1, keepdims=True))
    return x - step * g + np.sqrt(2 * step) * noise.normal(x.shape)


def midpoint(x, target, noise, step=0.1):
    u = noise.uniform((len(x), 1))
    early = np.sqrt(2 * step * u) * noise.normal(x.shape)
    late = np.sqrt(2 * step * (1 - u)) * noise.normal(x.shape)
    return x - step * target.gradient(x - u * step * target.gradient(x) + early) + early + late


def no_hastings(x, target, noise, step=0.5):
    y = euler(x, target, noise, step)
    accepted = noise.uniform(len(x)) < np.exp(target.potential(x) - target.potential(y))
    return np.where(accepted[:, None], y, x)


def swirling(x, target, noise, step=0.1):
    g = target.gradient(x)
    return x - step * (g + g[:, ::-1] * [1, -1]) + np.sqrt(2 * step) * noise.normal(x.shape)


@pytest.fixture
def own():
    plain = [euler, heun, theta_method, multiplicative, tamed, clipped, midpoint, no_hastings, swirling]
    return SimpleNamespace(
        **{f.__name__: sb.sampler(f) for f in plain},
        **{f.__name__: sb.sampler(velocity=True)(f) for f in (averaged_noise, heavy)},
    )


@pytest.fixture
def hidden_gaussian():
    """N(0, 1), without saying so: grids must then find what closed forms know."""
    return sb.Target.from_functions(1, lambda x: x[:, 0] ** 2 / 2, lambda x: x, L=1.0)


@pytest.fixture
def explicit_ula():
    """ULA's density from N(3, 1) by its explicit kernel, as (points, density, target's density)."""

    def density(target, step, steps):
        x, dx = np.linspace(-10, 11, 1051, retstep=True)
        kernel = norm.pdf(x[:, None], x - step * target.gradient(x[:, None])[:, 0], np.sqrt(2 * step)) * dx
        p, pi = norm.pdf(x, 3, 1), np.exp(-target.potential(x[:, None]))
        for _ in range(steps):
            p = kernel @ p
        return x, p, pi / (pi.sum() * dx)

    return density
