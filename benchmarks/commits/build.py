"""A commit in an asv environment of its own, so that reruns alternate with no new install or compilation.

It uses the classes behind `asv continuous`; docs/benchmarks.md says why that command will not do. They are
not a public interface: check this file when asv's version in constraints.txt changes.
"""

import itertools
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from tomllib import TOMLDecodeError

import asv.plugin_manager  # noqa: F401, as it registers git and virtualenv
from asv.benchmarks import Benchmarks
from asv.config import Config
from asv.console import log
from asv.environment import get_environments
from asv.repo import NoSuchNameError, get_repo
from asv.runner import run_benchmarks
from asv.util import ProcessError, UserError

from .judge import Reading


class BrokenBuild(Exception):
    """A commit cannot be built, installed or imported."""


def commit_of(name: str) -> str:
    try:
        return get_repo(Config.load()).get_hash_from_name(name)
    except NoSuchNameError:
        raise UserError(f"There is no commit {name!r}.") from None


class Build:
    """`slot` names the environment, which is kept for the next comparison."""

    def __init__(self, commit: str, slot: str) -> None:
        self._commit = commit
        self._conf = conf = Config.load()
        conf.env_dir = str(Path(conf.env_dir, slot))
        conf.branches = []  # or asv would try these when the commit is broken
        try:
            (self._environment,) = get_environments(conf, None)
        except TOMLDecodeError as error:  # asv reads the requirements of a build from the working tree
            raise BrokenBuild(f"pyproject.toml cannot be read: {error}.") from None
        self._environment.create()
        try:
            found = Benchmarks.discover(conf, get_repo(conf), [self._environment], [commit])
        except (UserError, ProcessError):
            raise BrokenBuild(
                f"The {slot} commit, {commit[:8]}, cannot be built or imported. See above."
            ) from None
        self._benchmarks = list(found.values())

    def measure(self, patterns: Sequence[str], seed: int) -> dict[str, Reading]:
        """Each case whose name, such as `sampling.Algorithms.time_call('ula', 'large')`, has a match."""
        os.environ["SAMPLERBENCH_ASV_SEED"] = str(seed)
        chosen = Benchmarks(self._conf, self._benchmarks, regex=list(patterns))
        if not chosen:
            return {}
        cases = sum(len(chosen.benchmark_selection[name] or [name]) for name in chosen)
        print(f"\nMeasuring {cases} on {self._commit[:8]}, with seed {seed}", flush=True)
        with log.set_level(logging.WARNING):  # its tables list every case, whether chosen or not
            results = run_benchmarks(
                chosen, self._environment, record_samples=True, launch_method=self._conf.launch_method
            )
        readings = {}
        for name, benchmark in chosen.items():
            params, selected = benchmark["params"], chosen.benchmark_selection[name]
            values, samples = results.get_result_value(name, params), results.get_result_samples(name, params)
            for index, case in enumerate(itertools.product(*params)):
                if selected is None or index in selected:
                    # Other work on the machine only ever adds time.
                    value = min(samples[index]) if samples[index] else values[index]
                    label = f"{name}({', '.join(case)})" if params else name
                    readings[label] = Reading(value, benchmark["unit"], results.stderr[name])
        return readings
