"""What a user's code may raise without ending the study, and how that is told."""

import traceback
from pathlib import Path

RAISED = (Exception, SystemExit)  # a user's sys.exit ends a cell; only Ctrl-C ends the study


def describe_failure(error: BaseException) -> str:
    """With the last line of a plug-in that it passed through, or else the line that raised it."""
    frames = list(traceback.walk_tb(error.__traceback__))
    own = [each for each in frames if each[0].f_globals.get("__name__", "").startswith("plugin_")]
    frame, line = (own or frames)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.f_code.co_filename).name}, line {line})"
