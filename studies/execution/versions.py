"""What a worker must have in common with its client, for its numbers to belong under the client's keys."""

import sys
from collections.abc import Iterable, Mapping

from samplerbench.core.digests import own_source_digest
from samplerbench.core.errors import Error
from samplerbench.studies.provenance import PACKAGES_THAT_MAKE_NUMBERS, version_of


def shared_versions(packages: Iterable[str]) -> dict[str, str]:
    return {name: version_of(name) for name in (*PACKAGES_THAT_MAKE_NUMBERS, *packages)} | {
        "Python": f"{sys.version_info.major}.{sys.version_info.minor}",  # functions travel as bytecode
        "samplerbench source": own_source_digest(),
    }


def require_versions(theirs: Mapping[str, str]) -> None:
    ours = shared_versions(theirs)
    if other := [f"{name} {ours[name]}, not {theirs[name]}" for name in theirs if ours[name] != theirs[name]]:
        raise Error(
            f"It has {'; '.join(other)}. "
            "Install the same everywhere, or restart Python if the installation has just changed."
        )
