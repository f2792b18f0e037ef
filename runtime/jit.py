"""Compiles for this processor. That takes hundredths of a second, so nothing is kept on disk."""

import threading
import weakref
from functools import cache
from typing import Any, NamedTuple

from llvmlite import binding as llvm

_LOCK = threading.Lock()


class Processor(NamedTuple):
    name: str
    features: str
    lanes: int  # floats in its widest register
    registers: int

    def holds_pairs(self, chains: int) -> bool:
        """Whether a register has room for two numbers of each chain."""
        return 2 * chains <= self.lanes


@cache
def processor() -> Processor:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features()
    lanes = 8 if features.get("avx512f") else 4 if features.get("avx") else 2
    return Processor(llvm.get_host_cpu_name(), features.flatten(), lanes, 16 if lanes == 4 else 32)


def _dispose(engine: Any, context: Any) -> None:
    """Left to the garbage collector, the context may go first, and the engine then reads freed memory."""
    engine.close()
    context.close()


class MachineCode:
    """The addresses stay valid for as long as this object lives."""

    def __init__(self, module: Any) -> None:
        host = processor()
        with _LOCK:
            machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
                host.name, host.features, opt=2, jit=True
            )
            module.triple, module.data_layout = machine.triple, str(machine.target_data)
            context = llvm.create_context()
            parsed = llvm.parse_assembly(str(module), context)
            parsed.verify()
            # The code is already fused, unrolled and in vectors, so these few passes do what -O2 would.
            passes = llvm.create_new_module_pass_manager()
            passes.add_always_inliner_pass()
            passes.add_sroa_pass()
            passes.add_simplify_cfg_pass()
            passes.add_loop_rotate_pass()
            passes.add_instruction_combine_pass()
            passes.run(parsed, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(2)))
            self._engine = llvm.create_mcjit_compiler(parsed, machine)
            weakref.finalize(self, _dispose, self._engine, context).atexit = False
            self._engine.finalize_object()

    def address(self, name: str) -> int:
        return int(self._engine.get_function_address(name))
