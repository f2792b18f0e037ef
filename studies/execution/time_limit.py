"""The time that counts against a job's limit. A worker tells its parent through a pipe what to leave out."""

import sys
import time
from multiprocessing.connection import Connection
from typing import Any

from samplerbench.core.set_up import BEGIN, END

_PAUSE, _RESUME, _RESTART = b"(", b")", b"0"
_MESSAGES = {BEGIN: _PAUSE, END: _RESUME, "import": _PAUSE + _RESUME}  # Python tells no import's end
_MOST_SET_UP = 600.0  # seconds of a job that are left out, so that a hang there ends too
_JAX_COMPILATION = "/jax/core/compile/"  # its events: a scalar when a stage begins, and a duration at its end


class Stopwatch:
    """The parent's side, for one job. It leaves out each interval in which the worker did any set-up."""

    def __init__(self, messages: Connection) -> None:
        self._messages, self._last_read = messages, time.monotonic()
        self._pauses, self._seconds, self._set_up = 0, 0.0, 0.0

    def read(self) -> float:
        """Call this many times a second."""
        heard = b""
        while self._messages.poll():
            heard += self._messages.recv_bytes()
        now = time.monotonic()
        interval, self._last_read = min(now - self._last_read, 1.0), now  # more means a suspended study
        if _RESTART in heard:
            self._seconds = 0.0
        elif (self._pauses or _PAUSE in heard) and self._set_up < _MOST_SET_UP:
            self._set_up += interval
        else:
            self._seconds += interval
        self._pauses += heard.count(_PAUSE) - heard.count(_RESUME)
        return self._seconds


class SetUpReporter:
    """The worker's side. It hears of imports, of floors, and of compilation by Numba and JAX."""

    def __init__(self, messages: Connection) -> None:
        from numba.core import event

        self._messages, self._hears_jax, self.is_timed = messages, False, False

        class Compilation(event.Listener):  # type: ignore[misc]  # Numba has no types
            def on_start(self, _: object) -> None:
                sys.audit(BEGIN)

            def on_end(self, _: object) -> None:
                sys.audit(END)

        event.register("numba:compiler_lock", Compilation())
        sys.addaudithook(self._hear)

    def _send(self, message: bytes) -> None:
        if self.is_timed:
            self._messages.send_bytes(message)

    def restart(self) -> None:
        self._send(_RESTART)

    def finish(self) -> None:
        """The parent may need seconds of imports to unpickle its first outcome, as a Dask worker does."""
        self._send(_PAUSE)
        self.is_timed = False

    def _hear(self, event: str, _: tuple[Any, ...]) -> None:
        if event not in _MESSAGES:
            return
        self._send(_MESSAGES[event])
        monitoring: Any = sys.modules.get("jax.monitoring")  # a user's code may import JAX at any time
        if not self._hears_jax and hasattr(monitoring, "register_scalar_listener"):
            self._hears_jax = True
            monitoring.register_scalar_listener(lambda name, *_, **__: self._hear_jax(name, _PAUSE))
            monitoring.register_event_duration_secs_listener(
                lambda name, *_, **__: self._hear_jax(name, _RESUME)
            )

    def _hear_jax(self, event: str, message: bytes) -> None:
        if event.startswith(_JAX_COMPILATION):
            self._send(message)
