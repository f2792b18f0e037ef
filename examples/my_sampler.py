"""A plug-in: the stochastic Heun scheme, which is second order where ULA is first."""

import numpy as np

import samplerbench as sb


@sb.sampler(promise="bias-vanishes")
def heun(x, target, noise, step=0.1):
    """Stochastic Heun: averages the gradient at both ends of a ULA step."""
    kick = np.sqrt(2 * step) * noise.normal(x.shape)
    gradient = target.gradient(x)
    guess = x - step * gradient + kick
    return x - step * (gradient + target.gradient(guess)) / 2 + kick
