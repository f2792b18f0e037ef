"""Times MALA beside BlackJAX and plain NumPy, in one run, in float64, at equal work. Prints a Markdown table.

BlackJAX gets a native JAX target, jit, scan and vmap, with compilation left out, and the faster of one
device and one device for each core. Our time is that of the whole `sb.sample` call.
"""

import os
import platform
import time

import jax
import numpy as np

import samplerbench as sb
from samplerbench.core.resources import usable_cores

CORES = usable_cores()
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", CORES)

import blackjax  # noqa: E402 (it starts JAX, which must be configured first)

SHAPES = [(4, 10, 50_000), (4096, 2, 1000), (4096, 100, 100), (64, 1000, 500)]  # chains, dim, steps
ROUNDS = 5


def ours(target, start, step, steps):
    algorithm = sb.algorithm("mala", step=step)
    return lambda: sb.sample(algorithm, target, chains=len(start), steps=steps, start=start).acceptance


def plain_numpy(target, start, step, steps):
    precisions = target.gaussian_form.precisions

    def evaluate(x):
        gradient = precisions * x
        return 0.5 * np.einsum("ij,ij->i", x, gradient), gradient

    def run():
        rng, x, accepted = np.random.Generator(np.random.SFC64(0)), start.copy(), 0
        potential, gradient = evaluate(x)
        for _ in range(steps):
            xi = rng.standard_normal(x.shape)
            y = x - step * gradient + np.sqrt(2 * step) * xi
            potential_y, gradient_y = evaluate(y)
            shift = np.sqrt(step / 2) * (gradient + gradient_y)
            log_ratio = potential - potential_y + np.einsum("ij,ij->i", shift, xi - 0.5 * shift)
            accept = np.log(rng.random(len(x))) < log_ratio
            np.copyto(potential, potential_y, where=accept)
            np.copyto(x, y, where=accept[:, None])
            np.copyto(gradient, gradient_y, where=accept[:, None])
            accepted += np.count_nonzero(accept)
        return accepted / (steps * len(x))

    return run


def blackjax_on(devices):
    def build(target, start, step, steps):
        precisions = jax.numpy.asarray(target.gaussian_form.precisions)
        mala = blackjax.mala(lambda x: -0.5 * (precisions * x * x).sum(), step)

        def ensemble(key, x):
            def advance(states, key):
                states, info = jax.vmap(mala.step)(jax.random.split(key, len(x)), states)
                return states, info.is_accepted.mean()

            states, accepted = jax.lax.scan(advance, jax.vmap(mala.init)(x), jax.random.split(key, steps))
            return states.position, accepted.mean()

        if devices == 1:
            run, arguments = jax.jit(ensemble), (jax.random.key(0), jax.numpy.asarray(start))
        else:
            shards = start.reshape(np.gcd(devices, len(start)), -1, target.dim)
            run, arguments = jax.pmap(ensemble), (jax.random.split(jax.random.key(0), len(shards)), shards)
        return lambda: float(jax.block_until_ready(run(*arguments))[1].mean())

    return build


def seconds(run):
    began = time.perf_counter()
    run()
    return time.perf_counter() - began


def main():
    print(
        f"{platform.machine()}, {CORES} cores, load {os.getloadavg()[0]:.1f}; BlackJAX {blackjax.__version__}"
    )
    print("ns for a gradient coordinate, best of", ROUNDS, "\n")
    print("| chains × dim | samplerbench | BlackJAX | plain NumPy | against BlackJAX | against NumPy |")
    print("|---|---|---|---|---|---|")
    for chains, dim, steps in SHAPES:
        target = sb.target("gaussian", dim=dim, condition=10)
        start, step = target.draw(chains), 0.1 / dim ** (1 / 3)
        runs = [
            build(target, start, step, steps)
            for build in (ours, plain_numpy, blackjax_on(1), blackjax_on(CORES))
        ]
        acceptances = [run() for run in runs]  # also the warm-up
        if np.ptp(acceptances) > 0.02:
            raise SystemExit(f"The implementations do different work: they accept {acceptances}.")
        best = np.min([[seconds(run) for run in runs] for _ in range(ROUNDS)], axis=0)
        us, numpy, *jaxes = best / (chains * dim * steps) * 1e9
        cells = (
            f"{us:.1f}",
            f"{min(jaxes):.1f}",
            f"{numpy:.1f}",
            f"{min(jaxes) / us:.1f}×",
            f"{numpy / us:.1f}×",
        )
        print(f"| {chains} × {dim} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
