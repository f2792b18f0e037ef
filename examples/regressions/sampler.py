"""The sampler that a project wants to keep right and fast."""

import numpy as np

import samplerbench as sb


@sb.sampler
def my_langevin(x, target, noise, step=0.1):
    return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)
