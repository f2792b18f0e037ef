"""Times one cell: all contenders from one start, checked to do the same thing."""

import math
import os
import time
from concurrent.futures import wait

import numpy as np

from benchmarks.peers import libraries, plain
from benchmarks.peers.contenders import CORES, JaxPeer, NumPyPeer, Ours
from benchmarks.peers.densities import checked_density

_CLOSE = 1.3  # a peer that takes this many times the best one's time is dropped
_LONG = 1.0  # seconds, beside which a first call's extra cost is nothing
_FAULTING = 0.1  # unless the system took this share of them, to hand it fresh memory

# On one core, the time spent computing is the same measure, and a busy machine disturbs it less.
clock = time.perf_counter if CORES > 1 else time.process_time


class Timer:
    """The best time for a gradient so far. Making one takes the first steps, to be compared."""

    def __init__(self, contender, start, steps):
        self._contender, self.best = contender, math.inf
        system = os.times().system
        self._time(steps)
        faulting = os.times().system - system > _FAULTING * self._elapsed
        moves = contender.positions() - start
        self.jumps = np.einsum("ij,ij->i", moves, moves)
        if self._elapsed < _LONG or faulting:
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


def _jax_only(by_name):
    return {name: value for name, value in by_name.items() if name[0] != "NumPy"}


class Race:
    """A peer is named by its library and by the parts into which it splits the chains."""

    def __init__(self, seconds, rounds, everyone):
        self._seconds, self._rounds, self._everyone = seconds, rounds, everyone
        self._densities, self._peers, self._times = {}, {}, {}

    def _density(self, cell, target):
        if (key := (cell.target, cell.dim)) not in self._densities:
            self._densities[key] = checked_density(cell.target, target)
        return self._densities[key]

    def _is_entered(self, cell, library, parts):
        """Compiling takes most of the time, so peers that lost on the Gaussian skip the other targets."""
        times = self._times.get(cell._replace(target="gaussian"))
        if self._everyone or not times:
            return True
        if library == "NumPy":
            fastest = min(seconds for name, seconds in times.items() if name[0] == library)
            return cell.target == "logistic" or times[library, parts] < _CLOSE * fastest
        best = min(_jax_only(times), key=times.get)
        if cell.target == "logistic":  # its steps are far dearer, so more devices may now pay
            return library == best[0] and parts >= best[1]
        return (library, parts) == best and (cell.dim == 2 or times[best] < 2 * min(times.values()))

    def enter(self, cell):
        """Begin to compile this cell's peers."""
        method, target, x = cell.build()
        density, peers = self._density(cell, target), {}
        step = plain.step_of(method, density, target, cell.chains)
        example = plain.State(x, x if method.velocity_variance else None, x[:, 0], x)
        for parts in sorted({1, 1 if cell.algorithm == "svgd" else math.gcd(CORES, cell.chains)}):
            for library, build in libraries.samplers_of(cell.algorithm).items():
                if self._is_entered(cell, library, parts):
                    peers[library, parts] = JaxPeer(
                        build(method, density, target, cell.chains), parts, example
                    )
            if step and self._is_entered(cell, "NumPy", parts):
                peers["NumPy", parts] = NumPyPeer(step, parts, getattr(method, "leapfrog", 1))
        self._peers[cell] = peers

    def _start(self, cell, target, x, v):
        if cell.algorithm == "mclmc":
            v = v / np.linalg.norm(v, axis=1, keepdims=True)
        if cell.algorithm in ("mala", "hmc", "nuts", "mclmc"):
            return plain.State(x, v, *self._density(cell, target).evaluate(x, True))
        return plain.State(x, v)

    def run(self, cell):
        """The row of a cell that has been entered."""
        wait([peer.compiling for peers in self._peers.values() for peer in _jax_only(peers).values()])
        peers, (method, target, x) = self._peers.pop(cell), cell.build()
        Ours(method, target, x[:4]).advance(1)  # loads the kernels
        began = clock()
        ours = Ours(method, target, x)
        set_up = clock() - began
        start = self._start(cell, target, x, ours.ensemble.velocities())

        first_steps = 3 if x.size < 2**20 and (cell.algorithm != "svgd" or cell.chains < 2**12) else 1
        us, timers = Timer(ours, x, first_steps), {}
        for name, peer in peers.items():
            peer.begin(start)
            timers[name] = Timer(peer, x, first_steps)
            # Four chains are too few for the test, and run the same code.
            if cell.chains > 4 and not same_jumps(us.jumps, timers[name].jumps):
                raise ValueError(f"{name[0]} does not move as we do.")
            for _ in range(2 if x.size < 2**16 else 1):  # or one interruption could drop the best peer
                timers[name].run(self._seconds / 5)
        for _ in range(self._rounds):
            us.run(self._seconds)
            best = min(timer.best for timer in timers.values())
            for timer in timers.values():
                if timer.best < _CLOSE * best:
                    timer.run(self._seconds)

        times = self._times[cell] = {name: timer.best * 1e9 / x.size for name, timer in timers.items()}
        winner, of_jax = min(times, key=times.get), min(_jax_only(times), key=times.get, default=None)
        return {
            "ours": us.best * 1e9 / x.size,
            "peer": winner[0],
            "theirs": times[winner],
            "ratio": timers[winner].best / us.best,
            "goal": cell.goal,
            "our_set_up": set_up,
            "jax_first_call": of_jax and peers[of_jax].first_call,
            "our_gradients": us.gradients,
            "their_gradients": timers[winner].gradients,
            "all": "; ".join(f"{library} in {parts}: {ns:.3g}" for (library, parts), ns in times.items()),
        }
