"""The project's own sampler."""

import numpy as np

import samplerbench as sb


@sb.sampler
def langevin(x, target, noise, step=0.05):
    return x - step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)
