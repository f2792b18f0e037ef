"""Times one cell: all contenders from one start, checked to do the same thing."""

import math
import time

import numpy as np

from benchmarks.peers import libraries, plain
from benchmarks.peers.contenders import CORES, JaxPeer, NumPyPeer, Ours
from benchmarks.peers.densities import checked_density

_CLOSE = 1.3  # a peer that takes this many times the best one's time is dropped
_LONG = 1.0  # seconds, beside which a first call's extra cost is nothing

# On one core, the time spent computing is the same measure, and a busy machine disturbs it less.
clock = time.perf_counter if CORES > 1 else time.process_time


class Timer:
    """The best time for a gradient so far. Making one takes the first steps, to be compared."""

    def __init__(self, contender, start, steps):
        self._contender, self.best = contender, math.inf
        self._time(steps)
        moves = contender.positions() - start
        self.jumps = np.einsum("ij,ij->i", moves, moves)
        if self._elapsed < _LONG:
            self.best = math.inf

    def _time(self, steps):
        began = clock()
        gradients = self._contender.advance(steps)
        self._elapsed = clock() - began
        self._pace, self.best = self._elapsed / steps, min(self.best, self._elapsed / gradients)
        self.gradients = gradients / steps

    def run(self, seconds):
        """Time a call of about this length, or of one step if that is longer."""
        while self._elapsed < _LONG or self.best == math.inf:
            self._time(max(1, round(seconds / self._pace)))
            if self._elapsed > seconds / 2:
                return


def same_jumps(ours, theirs):
    """Whether the squared distances moved from one start agree within five standard errors."""
    floor = np.mean(
        np.minimum(ours, np.quantile(ours, 0.9))
    )  # a rejected move is 0, and a funnel's may be huge
    differences = np.log((theirs + floor) / (ours + floor))
    return abs(differences.mean()) <= 5 * differences.std() / math.sqrt(len(ours)) + 1e-6


class Race:
    """Remembers which peers lost on the Gaussian, and spares their compilation on mixture and funnel."""

    def __init__(self, seconds, rounds):
        self._seconds, self._rounds = seconds, rounds
        self._densities, self._dropped = {}, {}

    def _peers(self, cell, method, target, start):
        if (key := (cell.target, cell.dim)) not in self._densities:
            self._densities[key] = checked_density(cell.target, target)
        density = self._densities[key]
        dropped = () if cell.target == "logistic" else self._dropped.get(cell._replace(target="gaussian"), ())
        if cell.algorithm in ("mala", "hmc", "nuts", "mclmc"):
            start = plain.State(start.x, start.v, *density.evaluate(start.x, True))
        step, peers = plain.step_of(method, density, target, cell.chains), {}
        for parts in sorted({1, 1 if cell.algorithm == "svgd" else math.gcd(CORES, cell.chains)}):
            for library, build in libraries.samplers_of(cell.algorithm).items():
                if (library, parts) not in dropped:
                    peers[library, parts] = JaxPeer(build(method, density, target, start), parts)
            if step and ("NumPy", parts) not in dropped:
                peers["NumPy", parts] = NumPyPeer(step, start, parts, getattr(method, "leapfrog", 1))
        for peer in peers.values():
            if isinstance(peer, JaxPeer):
                peer.wait()
        return peers

    def run(self, cell):
        method, target, x = cell.build()
        Ours(method, target, x[:4]).advance(1)  # loads the kernels
        began = clock()
        ours = Ours(method, target, x)
        set_up = clock() - began
        v = ours.ensemble.velocities()
        if cell.algorithm == "mclmc":
            v /= np.linalg.norm(v, axis=1, keepdims=True)
        peers = self._peers(cell, method, target, plain.State(x, v))

        first_steps = 3 if x.size < 2**20 and cell.chains * (cell.algorithm == "svgd") < 2**12 else 1
        us, timers, first_calls = Timer(ours, x, first_steps), {}, {}
        for name in list(peers):
            peer = peers.pop(name)
            if isinstance(peer, JaxPeer):
                peer.load()
            timers[name], first_calls[name] = Timer(peer, x, first_steps), peer.first_call
            # Four chains are too few for the test, and run the same code.
            if cell.chains > 4 and not same_jumps(us.jumps, timers[name].jumps):
                raise ValueError(f"{name[0]} does not move as we do.")
            timers[name].run(self._seconds / 4)
        for _ in range(self._rounds):
            us.run(self._seconds)
            best = min(timer.best for timer in timers.values())
            for timer in timers.values():
                if timer.best < _CLOSE * best:
                    timer.run(self._seconds)

        def rivals(name):
            return [
                timer.best for other, timer in timers.items() if (other[0] == "NumPy") == (name[0] == "NumPy")
            ]

        self._dropped[cell] = [name for name in timers if timers[name].best > _CLOSE * min(rivals(name))]
        winner, unit = min(timers, key=lambda name: timers[name].best), 1e9 / x.size
        of_jax = min((name for name in timers if name[0] != "NumPy"), key=lambda name: timers[name].best)
        return {
            "ours": us.best * unit,
            "peer": winner[0],
            "theirs": timers[winner].best * unit,
            "ratio": timers[winner].best / us.best,
            "goal": cell.goal,
            "our_set_up": set_up,
            "jax_first_call": first_calls[of_jax],
            "our_gradients": us.gradients,
            "their_gradients": timers[winner].gradients,
            "all": "; ".join(
                f"{name} in {parts}: {t.best * unit:.3g}" for (name, parts), t in timers.items()
            ),
        }
