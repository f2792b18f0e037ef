from langevin import langevin

import samplerbench as sb


class Langevin:
    def setup(self):  # not timed, so it pays for compilation
        run = self.time_sample()
        assert not run.diverged.any()  # asv would take NaN for a skip
        self.variance = float((run.positions**2).mean())  # the target's is 1

    def time_sample(self):
        return sb.sample(langevin, "gaussian:dim=8", chains=8192, steps=100, seed=0)

    # asv compares by ratio, and lower is better. These are 1 for a perfect sampler.
    def track_too_wide(self):
        return max(1, self.variance)

    def track_too_narrow(self):
        return max(1, 1 / self.variance)
