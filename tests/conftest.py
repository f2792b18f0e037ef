import os
from pathlib import Path

import pytest
from hypothesis import settings

from samplerbench.core.component import DEFINED
from samplerbench.core.plugins import load_plugin

# A test that breaks an estimator on purpose must neither find a stored floor nor leave one.
os.environ["SAMPLERBENCH_FLOORS"] = ""

# The first example of a property test pays for compilation.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """Public files from other tools, which are kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public test data are not beside this checkout")
    return folder


@pytest.fixture(autouse=True)
def _forget_plugins():
    """What a test registers does not reach the next one."""
    before = dict(DEFINED)
    yield
    for key in [key for key in DEFINED if not key[2] and key not in before]:
        del DEFINED[key]


@pytest.fixture(scope="session")
def toys_file():
    return Path(__file__).with_name("toys.py")


@pytest.fixture
def toys(toys_file):
    """Registers a toy of each kind of algorithm."""
    load_plugin(toys_file)
