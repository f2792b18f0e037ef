"""Every public name is documented, and its example gives the output that it shows."""

import doctest
import inspect

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.core.component import DEFINED
from samplerbench.core.installed import forget_since

NEEDS = {"jax_kernel": "blackjax"}


@pytest.mark.parametrize("name", sb.__all__)
def test_an_example_gives_its_output(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if name in NEEDS: pytest.importorskip(NEEDS[name])
    text = inspect.getdoc(getattr(sb, name))
    example = doctest.DocTestParser().get_doctest(text, {"sb": sb, "np": np, "__name__": "example"}, name, None, 0)
    assert not doctest.DocTestRunner(verbose=False).run(example).failed
