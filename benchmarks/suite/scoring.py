import samplerbench as sb


class Scores:
    """With the floor already found, as at each checkpoint of a study."""

    params = (["w2", "w1", "kl", "tv"], [2, 10])
    param_names = ("metric", "dim")

    def setup(self, metric, dim):
        self.target = sb.target("gaussian", dim=dim)
        self.points = 1.2 * self.target.draw(2048)
        self.time_score(metric, dim)

    def time_score(self, metric, _):
        sb.score(self.points, self.target, [metric])
