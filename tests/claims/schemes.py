"""A plug-in of samplers that the catalogue does not use, sound and broken."""

import numpy as np

import samplerbench as sb


@sb.sampler
def my_euler(x, target, noise, step=0.1, heat=2.0):
    """ULA when `heat` is 2, and otherwise a sampler of the wrong temperature."""
    return x - step * target.gradient(x) + np.sqrt(heat * step) * noise.normal(x.shape)


@sb.sampler
def my_heun(x, target, noise, step=0.1):
    kick, slope = np.sqrt(2 * step) * noise.normal(x.shape), target.gradient(x)
    return x - step * (slope + target.gradient(x - step * slope + kick)) / 2 + kick


@sb.sampler(velocity=True)
def my_leimkuhler_matthews(x, v, target, noise, step=0.1):
    fresh = noise.normal(x.shape)
    return x - step * target.gradient(x) + np.sqrt(step / 2) * (v + fresh), fresh


@sb.sampler
def my_implicit_euler(x, target, noise, step=0.1):
    y = shifted = x + np.sqrt(2 * step) * noise.normal(x.shape)
    for _ in range(6):  # a relaxed fixed-point iteration, which is exact at once on N(0, I)
        y = y - (y + step * target.gradient(y) - shifted) / (1 + step * target.L)
    return y


@sb.sampler
def my_tamed(x, target, noise, step=0.1):
    slope = target.gradient(x)
    return x - step * slope / np.sqrt(1 + step * slope**2) + np.sqrt(2 * step) * noise.normal(x.shape)


@sb.sampler
def my_half_order(x, target, noise, step=0.1):
    return x - step * target.gradient(x) + np.sqrt(2 * step * (1 + np.sqrt(step))) * noise.normal(x.shape)


@sb.sampler(velocity=True)
def my_aboba(x, v, target, noise, step=0.1, friction=1.0):
    x = x + step / 2 * v
    kick, decay = step / 2 * target.gradient(x), np.exp(-friction * step)
    v = decay * (v - kick) + np.sqrt(1 - decay**2) * noise.normal(x.shape) - kick
    return x + step / 2 * v, v


@sb.sampler(velocity=True)
def my_kinetic_euler(x, v, target, noise, step=0.1, friction=1.0):
    force = -friction * v - target.gradient(x)
    return x + step * v, v + step * force + np.sqrt(2 * friction * step) * noise.normal(x.shape)


@sb.sampler
def my_subdivided(x, target, noise, step=0.1, parts=1):
    """Steps of Euler's scheme, several at a time."""
    for _ in range(parts):
        x = x - step / parts * target.gradient(x) + np.sqrt(2 * step / parts) * noise.normal(x.shape)
    return x


@sb.sampler
def my_uphill(x, target, noise, step=0.1):
    return x + step * target.gradient(x) + np.sqrt(2 * step) * noise.normal(x.shape)


@sb.sampler
def my_centred_noise(x, target, noise, step=0.1, heat=2.0):
    """Euler's scheme but for a slight interaction, which leaves it without an exact law."""
    kick = noise.normal(x.shape)
    return x - step * target.gradient(x) + np.sqrt(heat * step) * (kick - kick.mean(axis=0))
