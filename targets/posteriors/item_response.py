from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy.special import expit

from samplerbench.core.arrays import Array
from samplerbench.core.component import Seed
from samplerbench.targets.bases.referenced import Referenced
from samplerbench.targets.posteriors.model import PosteriorModel, numbered
from samplerbench.targets.posteriors.posterior import Posterior
from samplerbench.targets.posteriors.transforms import REAL

_MEAN_ABILITY = 0.75  # under the prior
_ANSWERED = 0.75  # the share of the questions that a student answers


class _Answers(PosteriorModel):
    def __init__(self, signs: Array) -> None:
        """(student, question): 1 for a right answer, −1 for a wrong one and 0 for none."""
        students, questions = signs.shape
        names = numbered("ability", students) | numbered("difficulty", questions)
        super().__init__({"mean_ability": REAL} | names, signs)
        self._students, self._centre = students, _MEAN_ABILITY * np.eye(1, len(self.names))[0]

    def _odds_against(self, x: Array) -> Array:
        """The log odds against each answer that was given."""
        ability, difficulty = x[:, :1] + x[:, 1 : 1 + self._students], x[:, 1 + self._students :]
        return self.data * (difficulty[:, None, :] - ability[:, :, None])

    def potential(self, x: Array) -> Array:
        odds = self._odds_against(x)
        # Σ log(1 + eᵒ), with one logarithm for a student. No factor exceeds 2, so 1,000 cannot overflow.
        factors = 1 + np.abs(self.data) * np.exp(-np.abs(odds))
        misfit = np.sum(np.maximum(odds, 0), axis=2) + np.log(np.prod(factors, axis=2))
        return np.sum(misfit, axis=1) + 0.5 * np.sum((x - self._centre) ** 2, axis=1)

    def gradient(self, x: Array) -> Array:
        surprise = self.data * expit(self._odds_against(x))
        by_ability = -np.sum(surprise, axis=2)
        parts = np.sum(by_ability, axis=1, keepdims=True), by_ability, np.sum(surprise, axis=1)
        return np.hstack(parts) + x - self._centre


class ItemResponse(Referenced, Posterior):
    """The one-parameter logistic model of students who answer questions, on seeded answers.

    Student i gets question j right with probability logistic(μ + aᵢ − dⱼ). The mean ability μ is N(0.75, 1),
    and each a and d is N(0, 1). The answers come from this model, and a quarter of them are missing.
    """

    name = "item-response"

    students: Annotated[int, Field(ge=1, le=10_000)] = 60
    questions: Annotated[int, Field(ge=1, le=1000)] = 20
    seed: Seed = 0

    @cached_property
    def model(self) -> PosteriorModel:
        rng, shape = np.random.default_rng(self.seed), (self.students, self.questions)
        ability, difficulty = (
            rng.normal(_MEAN_ABILITY, 1, (self.students, 1)),
            rng.normal(size=self.questions),
        )
        signs = np.where(rng.random(shape) < expit(ability - difficulty), 1.0, -1.0)
        return _Answers(signs * (rng.random(shape) < _ANSWERED))
