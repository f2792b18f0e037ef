"""Catches a regression: runs the study beside this file before and after the noise gets 2% too large."""

import shutil
import tempfile
from pathlib import Path

import samplerbench as sb


def main():
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(shutil.copytree(Path(__file__).parent, Path(scratch, "project")))
        sb.run(project / "study.toml", out=project / "old")

        sampler = project / "sampler.py"
        sampler.write_text(sampler.read_text().replace("np.sqrt(2 * step)", "1.02 * np.sqrt(2 * step)"))
        sb.run(project / "study.toml", out=project / "new")

        found = sb.compare(project / "old", project / "new")
    print(
        found.loc[found["regression"], ["quantity", "verdict", "old", "new", "truth"]].to_string(index=False)
    )


if __name__ == "__main__":
    main()
