from pathlib import Path

import pytest

import samplerbench as sb
from samplerbench.core.plugins import load_plugin


@pytest.fixture
def schemes():
    load_plugin(Path(__file__).with_name("schemes.py"))


@pytest.fixture
def verdicts(schemes):
    """Verifies one claim, and returns its rows by variable."""

    def verify(algorithm, target, quantity, **fields):
        claim = {
            "name": "mine",
            "algorithm": algorithm,
            "target": target,
            "quantity": quantity,
            "metric": "w2",
        }
        return sb.verify(claim | fields).set_index("variable")

    return verify
