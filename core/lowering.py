"""Numba's compiler, with three additions that blocks of few chains need to be fast.

It marks loops over `each`, counts no references to a kernel's arguments, and expands templates early.
"""

from typing import Any

from numba import types
from numba.core import cgutils, compiler
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering
from numba.core.untyped_passes import InlineClosureLikes, InlineInlinables

from samplerbench.core.simd import MarkingLower


def _is_plain(kind: Any) -> bool:
    """Whether a value of this type is made of numbers and arrays alone, and so cannot keep another."""
    if isinstance(kind, types.BaseTuple):
        return all(map(_is_plain, kind))
    return isinstance(kind, types.Array | types.Number | types.Boolean | types.NoneType)


class _Lower(MarkingLower):
    def extract_function_arguments(self) -> Any:
        """Borrow the arrays if none can outlive the call, since the caller keeps them alive.

        Counting references would dominate a small block's step, and threads would contend for a target's.
        """
        arguments, kinds = super().extract_function_arguments(), self.fndesc.argtypes
        returns_no_array = isinstance(self.fndesc.restype, types.Number | types.Boolean | types.NoneType)
        if returns_no_array and all(map(_is_plain, kinds)):
            self.fnargs = arguments = list(map(self._borrowed, kinds, arguments))
        return arguments

    def _borrowed(self, kind: Any, value: Any) -> Any:
        if isinstance(kind, types.Array):
            array = self.context.make_array(kind)(self.context, self.builder, value)
            array.meminfo = array.meminfo.type(None)
            array.parent = array.parent.type(None)
            return array._getvalue()
        if isinstance(kind, types.BaseTuple):
            members = map(self._borrowed, kind, cgutils.unpack_tuple(self.builder, value))
            return self.context.make_tuple(self.builder, kind, list(members))
        return value


class _Lowering(NativeLowering):  # type: ignore[misc]
    _name = "kernel_lowering"
    lowering_class = _Lower


register_pass(mutates_CFG=True, analysis_only=False)(_Lowering)


class KernelCompiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        (pipeline,) = super().define_pipelines()
        steps = [step for step, _ in pipeline.passes]
        pipeline.passes[steps.index(NativeLowering)] = (_Lowering, "kernel lowering")
        # Before closures are inlined, so that those which a template receives are too.
        pipeline.passes.insert(steps.index(InlineClosureLikes), (InlineInlinables, "expand templates"))
        pipeline.finalize()
        return [pipeline]
