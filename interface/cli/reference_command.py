import sys
from pathlib import Path

from samplerbench.cli.common import Plugins, load_plugins, print_table, progress_bar
from samplerbench.core.errors import Error


def command(
    target: str,
    /,
    *,
    out: Path,
    draws: int = 4000,
    keep: int = 64,
    acceptance: float = 0.99,
    sampler: tuple[str, ...] = (),
    seed: int = 0,
    threads: int | None = None,
    overwrite: bool = False,
    plugin: Plugins = (),
) -> int:
    """Make ground truth for a target, by long runs of two samplers. If they cannot be trusted, exit with 1.

    Parameters
    ----------
    target
        A spec, such as item-response:students=100.
    out
        A .json file, which a target takes as its reference.
    draws
        For each of the 32 chains of each sampler, after its warm-up.
    keep
        How many thinned draws of each chain to save beside the moments, up to 256.
    acceptance
        What NUTS and MAMS tune their steps for. Nearer to 1, they reach further into narrow regions.
    sampler
        A spec. Give two, to replace NUTS and MAMS.
    threads
        By default, every core.
    overwrite
        Replace the file if it exists.
    """
    import numpy as np

    from samplerbench.core.failure import RAISED, describe_failure
    from samplerbench.studies.reference_runs import Refused, make_reference

    load_plugins(plugin)
    if out.suffix.lower() != ".json":
        raise Error(f"A reference is a JSON file. Write --out {out.stem}.json.")
    if out.exists() and not overwrite:
        raise Error(f"{out} exists. Choose another file, or pass --overwrite.")
    try:
        with progress_bar() as bar:
            task = bar.add_task(f"A reference for {target}", total=100)
            reference = make_reference(
                target,
                draws=draws,
                keep=keep,
                acceptance=acceptance,
                samplers=sampler,
                seed=seed,
                threads=threads,
                progress=lambda share: bar.update(task, completed=round(100 * share)),
            )
    except Refused as refusal:
        print(f"samplerbench: {refusal}", file=sys.stderr)
        return 1
    except Error:
        raise
    except RAISED as error:
        print(f"samplerbench: sampling {target} raised {describe_failure(error)}", file=sys.stderr)
        return 1
    reference.save(out)
    made, moments = reference.made, reference.moments
    varies = moments.square_variance > 0
    own_error = np.max(moments.square_mean_error[varies] ** 2 / moments.square_variance[varies])
    record = {
        "r-hat": made["r_hat"],
        "largest gap": made["largest_gap"],
        "divergences": sum(made["divergences"]),
        "b² of its error": f"{own_error:.2g}",
        "file": out,
    }
    print_table(list(record), [[str(value) for value in record.values()]])
    return 0
