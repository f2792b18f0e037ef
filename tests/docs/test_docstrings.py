"""Every public name is documented, and its example gives the output that it shows."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import samplerbench as sb
from samplerbench.core.component import DEFINED
from samplerbench.core.installed import forget_since

PAGE = runpy.run_path(str(Path(__file__).parents[2] / "docs/reference/python_page.py"))
ITEMS = [item for group in PAGE["GROUPS"].values() for item in group]
CONSTRUCTORS = [getattr(sb.Target, name) for name in vars(sb.Target) if name.startswith("from_")]
WITH_EXAMPLES = [*(getattr(sb, name) for name in sb.__all__), *CONSTRUCTORS]
NEEDS = {"jax_kernel": "blackjax", "from_jax": "jax", "from_numpyro": "numpyro", "from_pymc": "pymc"}
MARKS = {
    **dict.fromkeys(["jax_kernel", "from_jax", "from_numpyro"], pytest.mark.extras),
    "from_pymc": pytest.mark.models,
    "compare": pytest.mark.slow,  # two studies, with their reports
}


def undocumented(item):
    """A function lists its arguments. A method whose docstring has no sections may name them in its text."""
    text, listed = inspect.getdoc(item) or "", PAGE["described_names"](item)
    if not text:
        yield "a docstring"
    if inspect.isclass(item):
        for name, member in PAGE["members"](item).items():
            if name not in listed:
                yield from [name] if member is None else (f"{name}: {each}" for each in undocumented(member))
    elif callable(item):
        is_brief = item not in ITEMS and not PAGE["docstring"](item).meta
        named = set(re.findall(r"`(\w+)", text)) if is_brief else listed
        arguments = PAGE["arguments"](item)
        yield from (each.name for each in arguments if each.name not in named)
        if not any(each.kind is each.VAR_KEYWORD for each in arguments):
            yield from (f"no such argument as {name}" for name in listed - {each.name for each in arguments})
        returns = inspect.signature(item).return_annotation is not None and item is not sb.house_style
        if returns and not is_brief and not PAGE["docstring"](item).returns:
            yield "what it returns"


def test_every_public_name_is_on_the_page():
    assert set(sb.__all__) <= {item.__name__ for item in ITEMS}


@pytest.mark.parametrize("item", ITEMS, ids=lambda item: item.__name__)
def test_every_argument_and_member_is_documented(item):
    assert list(undocumented(item)) == []


def test_an_argument_that_is_left_out_is_found():
    def function(x, seed) -> None:
        """Text.

        Parameters
        ----------
        x, n
            Text.
        """

    assert list(undocumented(function)) == ["seed", "no such argument as n"]


def run_example(item):
    names = {"sb": sb, "np": np, "__name__": "example"}
    example = doctest.DocTestParser().get_doctest(PAGE["examples"](item), names, item.__name__, None, 0)
    before = dict(DEFINED)
    outcome = doctest.DocTestRunner(verbose=False).run(example)
    forget_since(before)
    assert example.examples
    assert not outcome.failed


@pytest.mark.parametrize(
    "item",
    [
        pytest.param(item, id=item.__name__, marks=MARKS.get(item.__name__, ()))
        for item in WITH_EXAMPLES
        if item not in (sb.run, sb.load, sb.report)
    ],
)
def test_an_example_gives_its_output(item, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if item.__name__ in NEEDS:
        pytest.importorskip(NEEDS[item.__name__])
    run_example(item)


def test_the_examples_that_share_a_folder_of_results_give_their_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for item in (sb.run, sb.load, sb.report):
        run_example(item)
