import pandas as pd

import samplerbench as sb
from samplerbench.claims import catalogue


def test_other_processes_give_the_same_verdicts(monkeypatch):
    names = ["gradient-descent-linear", "arrhenius"]
    monkeypatch.setattr(catalogue, "summaries", lambda: dict.fromkeys(names))
    pd.testing.assert_frame_equal(sb.verify(), sb.verify(names))
