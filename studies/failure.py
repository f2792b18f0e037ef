"""What a user's code may raise without ending the study, and how that is told."""

import traceback
from pathlib import Path

RAISED = (Exception, SystemExit)  # a user's sys.exit ends a cell; only Ctrl-C ends the study


def describe_failure(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"
