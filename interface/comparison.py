"""`sb.compare`: what got worse or better between two folders of results."""

from pathlib import Path

import pandas as pd

from samplerbench.claims.comparison import compare_verdicts
from samplerbench.claims.results import joined
from samplerbench.claims.store import VerdictStore
from samplerbench.core.errors import Error
from samplerbench.studies.comparison.finding import REGRESSIONS, ComparisonFinding, as_frame
from samplerbench.studies.comparison.study_comparison import compare_studies
from samplerbench.studies.results import Results
from samplerbench.studies.store import MANIFEST


def compare(old: str | Path, new: str | Path, *, tolerance: float = 0.0, time: bool = True) -> pd.DataFrame:
    """Find what got worse or better between two folders of results, or two of verdicts.

    Parameters
    ----------
    old, new
        The folders from before and after a change. `run` wrote both, or `verify` did.
        If a study lists claims, their verdicts are compared too.
    tolerance
        A change in a study by less than this share, such as 0.1 for 10%, counts as none.
    time
        Whether seconds are compared too.

    Returns
    -------
    DataFrame
        A row for each `algorithm`, `target` and `quantity`. It has the `old` and `new` values, a `verdict`,
        whether that is a `regression`, and a `note`.

    Raises
    ------
    Error
        If no accuracy and no claim can be compared. An empty frame would look like a pass.

    Examples
    --------
    >>> for folder, step in [("before", 0.1), ("after", 0.9)]:
    ...     ula = {"spec": f"ula:step={step}", "label": "mine"}
    ...     study = {"algorithms": [ula], "targets": ["gaussian"], "metrics": ["w2"], "evaluations": 64}
    ...     frame = sb.run(study, folder, workers=1)
    >>> print(sb.compare("before", "after", time=False)["regression"].any())
    True
    """
    if isinstance(tolerance, bool) or not (isinstance(tolerance, int | float) and 0 <= tolerance < 1):
        raise Error(f"tolerance is a share from 0 to under 1, such as 0.1 for 10%, but is {tolerance!r}.")
    verdicts = [VerdictStore(folder).latest() for folder in (old, new)]
    before, after = (
        None if stored and not Path(folder, MANIFEST).exists() else Results(folder)
        for folder, stored in zip((old, new), verdicts, strict=True)
    )
    if Path(old).samefile(new):
        raise Error(f"{old} and {new} are the same folder. Name the one from before the change first.")
    of_claims = compare_verdicts(*verdicts)
    if before is None and after is None:
        _require_a_judgement(of_claims, old, new)
        return as_frame(of_claims)
    if before is None or after is None:
        raise Error(f"One of {old} and {new} holds a study, and the other verdicts. Name two of one kind.")
    of_study = [each for each in compare_studies(before, after, tolerance) if time or each.aspect != "time"]
    _require_a_judgement(of_study, old, new)
    return as_frame(of_study + of_claims)


def _require_a_judgement(findings: list[ComparisonFinding], old: str | Path, new: str | Path) -> None:
    judged = [each for each in findings if each.verdict not in ("cannot tell", "new")]
    if not any(each.aspect != "time" or each.verdict in REGRESSIONS for each in judged):
        causes = joined(each.note for each in findings if each.aspect != "time")
        raise Error(
            f"Nothing in {old} and {new} can be compared. {causes or 'They share no results.'} "
            "Run the same study or claims into both."
        )
