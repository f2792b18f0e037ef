import subprocess
import sys

HELPER = "from samplerbench.core.compiled import compiled\n@compiled\ndef helper(): return {}\n"
KERNEL = """
from samplerbench.core.compiled import compiled
from helpers import helper
@compiled
def kernel(): return helper()
print(kernel(), sum(kernel.stats.cache_hits.values()))
"""


def test_the_disk_cache_hits_until_a_helper_in_another_file_changes(tmp_path):
    def value_and_hits(value):
        (tmp_path / "helpers.py").write_text(HELPER.format(value))
        command = [sys.executable, "-B", "-c", "import kernels"]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, text=True, check=True
        ).stdout.split()

    (tmp_path / "kernels.py").write_text(KERNEL)
    assert [value_and_hits(value) for value in (1, 1, 2)] == [["1", "0"], ["1", "1"], ["2", "0"]]
