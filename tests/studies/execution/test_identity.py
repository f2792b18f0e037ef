import importlib
import sys

import pytest

import samplerbench as sb
from samplerbench.core import extras
from samplerbench.studies.execution.identity import object_digest
from samplerbench.studies.plan import make_plan

BASE = """
import functools, numba, numpy as np, samplerbench as sb
DATA = np.array([1.0])
@functools.cache
def cached(): return 2
@numba.njit
def jitted(): return 3
class Holder:
    @property
    def value(self): return 4
    @staticmethod
    def static(): return 5
def closure(k=6): return lambda: k
enclosed = closure()
@sb.sampler
def mine(x, target, noise, step=7):
    return [y + DATA for y in x], cached(), jitted(), Holder().value, enclosed(), 8, np.sin
"""


def digest(source):
    space = {"__name__": "__main__"}
    exec(source, space)
    return object_digest(space["mine"]())


@pytest.mark.parametrize(("old", "new"), [*((str(k), "9") for k in range(1, 9)), ("np.sin", "np.cos")])
def test_an_object_is_known_by_all_that_it_reaches(old, new):
    assert digest(BASE) == digest(f"\n# moved down\n{BASE}\nunused = 1")
    assert digest(BASE.replace(old, new)) != digest(BASE)


def test_an_attribute_is_not_taken_for_a_global_of_its_name_nor_an_array_for_another_shape():
    assert digest(f"{BASE}\nsin = 1") == digest(BASE) != digest(f"{BASE}\nDATA = DATA[None]")


@pytest.mark.parametrize(
    ("name", "statement"), [("__main__", "import kit.late"), ("kit.a", "from . import late")]
)
def test_a_module_that_is_imported_within_a_function_is_part_of_its_key(
    tmp_path, monkeypatch, name, statement
):
    (tmp_path / "kit").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    source = f"__name__ = {name!r}\n" + BASE.replace("    return [y", f"    {statement}\n    return [y")
    digests = [digest(source)]
    for value in (1, 2, 1):
        (tmp_path / "kit" / "late.py").write_text(f"VALUE = {value}")
        importlib.invalidate_caches()
        digests.append(digest(source))
    sys.modules.pop("kit")
    assert len(set(digests)) == 3
    assert digests[1] == digests[3]


def test_an_object_that_cannot_be_read_is_redone_with_a_warning():
    source = f"{BASE}\nimport threading; DATA = threading.Lock()"
    with pytest.warns(UserWarning, match="algorithm mine could go unseen, because it holds a lock.*redone"):
        assert digest(source) != digest(source)


def key_of(algorithm="rwm", target="gaussian", **study):
    return make_plan({"algorithms": [algorithm], "targets": [target], "repeats": 1, **study}).cells[0].key


@pytest.mark.parametrize(
    ("top", "body"),
    [
        ("VALUE = int(FAR.read_text()[-1])", "VALUE"),
        (
            "LOCK, VALUES = __import__('threading').Lock(), np.array([int(FAR.read_text()[-1])])",
            "LOCK, VALUES",
        ),
        ("LIBRARY, VALUE = ctypes.CDLL(None), FAR.read_text()", "LIBRARY, VALUE"),
        ("CYCLE = [FAR.read_text()]; CYCLE.append(CYCLE)", "CYCLE"),
        ("from far import pull", "pull"),
        ("", "import far"),
    ],
)
def test_a_plugins_key_follows_settings_and_code_from_another_folder(bench, monkeypatch, top, body):
    far = bench.folder / "elsewhere" / "far.py"
    far.parent.mkdir()
    monkeypatch.syspath_prepend(far.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    plugin, keys = bench.plugin("mine", body, f"FAR = Path({str(far)!r})\n{top}"), []
    for value in (1, 2, 1):
        far.write_text(f"def pull(): return {value}")
        keys.append(key_of("mine", plugins=[plugin]))
        sys.modules.pop("far", None)
    assert keys[0] == keys[2] != keys[1]


def test_a_frozen_law_of_scipy_is_known_whatever_numpys_global_generator_holds():
    from scipy import stats

    law = stats.multivariate_normal([0, 0])
    target = sb.Target.from_functions(2, lambda x: -law.logpdf(x), name="frozen")
    first = key_of(target=target)
    law.rvs()
    assert key_of(target=target) == first


def test_using_a_target_does_not_change_its_key():
    target = sb.Target.from_functions(1, lambda x: x[:, 0] ** 2, lambda x: 2 * x, name="well")
    first = key_of(target=target)
    sb.sample("mala", target, chains=4, steps=1)
    assert key_of(target=target) == first


def test_installing_the_library_of_a_scripts_sampler_redoes_its_skipped_cells(monkeypatch):
    @sb.external(libraries="some-library")
    def wrapped(target, start, evaluations, seed):
        return start[:, None]

    absent = key_of(wrapped)
    assert key_of(wrapped) == absent
    monkeypatch.setattr(extras, "_version", lambda library: "1.0")
    assert key_of(wrapped) != absent


@pytest.mark.parametrize("member", ["@staticmethod\n    def __call__(): return {}", "__scale__ = {}"])
def test_a_special_member_of_a_class_is_part_of_its_key(member):
    one, two = (BASE.replace("class Holder:", f"class Holder:\n    {member.format(k)}") for k in (1, 2))
    assert digest(one) != digest(two)


def test_an_environment_variable_that_a_step_reads_is_part_of_its_key(monkeypatch):
    source = "import os\n" + BASE.replace("np.sin", "os.environ.get('SHIFT')")
    unset = digest(source)
    monkeypatch.setenv("ANOTHER", "1")
    assert digest(source) == unset
    monkeypatch.setenv("SHIFT", "1")
    assert digest(source) != unset
