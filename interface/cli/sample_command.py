import sys
from pathlib import Path

from samplerbench.cli.common import Json, Plugins, load_plugins, print_json, print_table, progress_bar
from samplerbench.core.errors import Error


def command(
    algorithm: str,
    target: str,
    /,
    *,
    out: Path,
    chains: int = 1024,
    steps: int | None = None,
    draws: int | None = None,
    keep: int = 1,
    seed: int = 0,
    threads: int | None = None,
    overwrite: bool = False,
    plugin: Plugins = (),
    json: Json = False,
) -> int:
    """Run one algorithm on one target, and save the draws.

    Parameters
    ----------
    algorithm
        A spec, such as mala:step=0.1.
    target
        A spec, such as gaussian:dim=10.
    out
        A .npz, .npy, .csv, .parquet or .nc (ArviZ) file.
    steps
        1,000 by default. For another library's sampler, this is its budget of evaluations.
    draws
        Save this many draws of each chain, after any warm-up. It replaces --steps and --keep.
    keep
        How many of each chain's last steps to save.
    threads
        By default, every core.
    overwrite
        Replace the file if it exists.
    """
    import numpy as np

    from samplerbench.core.arrays import as_count
    from samplerbench.core.failure import RAISED, describe_failure
    from samplerbench.core.registry import resolve
    from samplerbench.core.target import Target
    from samplerbench.engine.driver import sample
    from samplerbench.formats.writing import check_writable, write_draws

    steps = 1000 if steps is None and draws is None else steps
    load_plugins(plugin)
    check_writable(out)
    if out.exists() and not overwrite:
        raise Error(f"{out} exists. Choose another file, or pass --overwrite.")
    try:
        chosen = resolve(Target, target)
        with progress_bar() as bar:
            task = bar.add_task(f"{algorithm} on {target}", total=steps)
            run = sample(
                algorithm,
                chosen,
                chains=chains,
                steps=steps,
                draws=draws,
                keep=as_count(keep, "keep"),
                seed=seed,
                threads=threads,
                progress=lambda done: bar.update(task, completed=done),
            )
    except Error:
        raise
    except RAISED as error:
        print(f"samplerbench: {algorithm} on {target} raised {describe_failure(error)}", file=sys.stderr)
        return 1
    # A weight belongs to a chain's last position only.
    if run.log_weights is not None and run.draws.shape[1] > 1:
        raise Error(
            f"{run.algorithm.name} weights its last positions, so only those can be saved. Use --keep 1."
        )
    write_draws(
        out, run.draws, None if run.log_weights is None else run.log_weights[:, np.newaxis], chosen.names
    )
    record = {
        "algorithm": run.algorithm.spec,
        "evaluations": run.evaluations,
        "acceptance": run.acceptance,
        "diverged": int(run.diverged.sum()),
        "divergences": None if run.divergences is None else int(run.divergences.sum()),
        "compiled": run.compiled,
        "seconds": run.seconds,
        "file": str(out),
    }
    if json:
        print_json([record])
    else:
        print_table(list(record), [[f"{v:.4g}" if isinstance(v, float) else str(v) for v in record.values()]])
    return 0
