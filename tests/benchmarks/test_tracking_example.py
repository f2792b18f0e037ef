import os
import shutil
import subprocess
import sys
from pathlib import Path


def test_a_users_project_sees_its_wrong_noise_scale(tmp_path):
    project = shutil.copytree(Path(__file__).parents[2] / "examples" / "tracking", tmp_path / "project")
    # asv describes the machine in a file in the home folder. The path stands for `pip install -e .`.
    environment = os.environ | {
        "HOME": str(tmp_path),
        "ASV_PYTHONPATH": str(project),
        "PYTHONDONTWRITEBYTECODE": "1",
    }

    def call(*command):
        done = subprocess.run(command, cwd=project, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def asv(*arguments):
        return call(sys.executable, "-m", "asv", *arguments)

    def commit_and_run(*options):
        call("git", "add", "langevin.py")
        call("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Change")
        return asv("run", "--python=same", "--set-commit-hash", "HEAD", *options)

    call("git", "init", "--initial-branch", "main")
    asv("machine", "--yes")
    assert "time_sample" in commit_and_run("--attribute", "rounds=1", "--attribute", "repeat=1")
    source = project / "langevin.py"
    source.write_text(source.read_text().replace("np.sqrt", "1.1 * np.sqrt"))
    commit_and_run("--bench", "too_wide")
    worse = [row for row in asv("compare", "HEAD^", "HEAD").splitlines() if row.startswith("| +")]
    assert len(worse) == 1
    assert "track_too_wide" in worse[0]
    asv("publish")
    assert "track_too_wide" in (project / ".asv" / "html" / "index.json").read_text()
