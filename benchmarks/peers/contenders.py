"""Each library as chains that can be advanced. `advance` returns the gradients that a chain used."""

import time
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np
from threadpoolctl import ThreadpoolController

from samplerbench.core.driver import Chains
from samplerbench.core.resources import usable_cores

CORES = usable_cores()
POOL = ThreadPoolExecutor(CORES)
_LIBRARIES = ThreadpoolController()


class Ours:
    def __init__(self, method, target, x, threads=None):
        self.ensemble = Chains(method, target, x, seed=0, threads=threads).ensemble
        self._by_steps = method.name == "sgld"  # whose evaluations are shares of the data

    def advance(self, steps):
        before = self.ensemble.evaluations
        self.ensemble.advance(steps)
        return steps if self._by_steps else self.ensemble.evaluations - before

    def positions(self):
        return self.ensemble.positions()


class NumPyPeer:
    """The chains in `parts`, each with a thread of its own. One part leaves the cores to BLAS."""

    first_call = 0.0

    def __init__(self, step, start, parts, gradients):
        self._step, self._gradients = step, gradients
        self._states = [
            jax.tree.map(lambda array, k=k: np.array_split(array, parts)[k], start) for k in range(parts)
        ]
        self._rngs = [np.random.Generator(np.random.SFC64(k)) for k in range(parts)]

    def advance(self, steps):
        @np.errstate(all="ignore")
        def run(state, rng):
            for _ in range(steps):
                state = self._step(state, rng)
            return state

        parts = len(self._states)
        with _LIBRARIES.limit(limits=max(1, CORES // parts), user_api="blas"):
            self._states = list((POOL.map if parts > 1 else map)(run, self._states, self._rngs))
        return steps * self._gradients

    def positions(self):
        return np.concatenate([state.x for state in self._states])


class JaxPeer:
    """The chains on `parts` host devices. One device leaves the cores to XLA's own threads."""

    def __init__(self, sampler, parts):
        def loop(key, steps, state):
            """What `scan` compiles to, with a traced length so that one compilation serves all."""

            def body(_, carry):
                key, state, gradients = carry
                key, own = jax.random.split(key)
                state, used = sampler.step(own, state)
                return key, state, gradients + used

            key, state, gradients = jax.lax.fori_loop(0, steps, body, (key[0], state, 0.0))
            return key[None], state, gradients[None]

        began, split, whole = time.perf_counter(), jax.P("chains"), jax.P()
        mesh = jax.sharding.Mesh(jax.devices()[:parts], "chains")
        self._sampler, self._sharding = sampler, jax.NamedSharding(mesh, split)
        self._key, self._state = np.arange(2 * parts, dtype=np.uint32).reshape(parts, 2), None
        if parts > 1:
            loop = jax.shard_map(
                loop, mesh=mesh, in_specs=(split, whole, split), out_specs=split, check_vma=False
            )
        shardings = (self._sharding, None, self._sharding)
        jitted = jax.jit(loop, in_shardings=shardings, out_shardings=self._sharding, donate_argnums=2)
        lowered = jitted.lower(self._key, 1, sampler.state)
        self.first_call = time.perf_counter() - began
        self._compiling = POOL.submit(self._compile, lowered)  # while the next peer is traced

    def _compile(self, lowered):
        began = time.perf_counter()
        self._loop = lowered.compile()
        self.first_call += time.perf_counter() - began

    def wait(self):
        self._compiling.result()

    def load(self):
        self._state = jax.block_until_ready(
            jax.device_put(self._sampler.state, self._sharding, may_alias=False)
        )

    def advance(self, steps):
        self._key, self._state, gradients = jax.block_until_ready(self._loop(self._key, steps, self._state))
        return float(np.mean(np.asarray(gradients)))

    def positions(self):
        return np.array(self._sampler.position(self._state))
