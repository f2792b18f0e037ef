import gc

from llvmlite import binding, ir

from samplerbench.runtime.jit import MachineCode


def test_an_engine_is_freed_before_its_context_even_in_a_cycle(monkeypatch):
    freed, kinds = [], [binding.ExecutionEngine, binding.ContextRef]
    gc.collect()
    for kind in kinds:
        monkeypatch.setattr(kind, "_dispose", lambda self: freed.append(type(self)))
    code = MachineCode(ir.Module())
    code.cycle = code
    del code
    gc.collect()
    assert [kind for kind in freed if kind in kinds] == kinds
