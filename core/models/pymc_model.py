import math
from functools import cached_property
from typing import Any

from samplerbench.core.arrays import Array
from samplerbench.core.errors import Error
from samplerbench.core.extras import require_libraries
from samplerbench.core.models.model import LOCK, CompiledModel, by_row, coordinate_names, refuse_discrete


class PyMCModel(CompiledModel):
    def __init__(self, model: Any) -> None:
        require_libraries(["pymc"], "Target.from_pymc")
        import pymc

        if not isinstance(model, pymc.Model):
            raise Error(f"Target.from_pymc takes a pymc.Model, not {model!r}.")
        if model.discrete_value_vars:
            refuse_discrete(variable.name for variable in model.discrete_value_vars)
        if not model.free_RVs:
            raise Error("The model has no latent variables, so there is nothing to sample.")
        self._model = model.copy()  # so that a later `set_data` changes no target
        shapes = {name: tuple(map(int, shape)) for name, shape in self._model.eval_rv_shapes().items()}
        # In the user's order, which a copy does not keep.
        self._natural = [self._model[variable.name] for variable in model.free_RVs]
        self._free = [self._model.rvs_to_values[variable] for variable in self._natural]
        self._shapes = [shapes[variable.name] for variable in self._natural]
        self._free_shapes = [shapes[variable.name] for variable in self._free]
        self.names = coordinate_names({variable.name: shapes[variable.name] for variable in model.free_RVs})
        self.free_dim = sum(map(math.prod, self._free_shapes))

    def _compile(self, outputs: list[Any], natural: bool = False, gradient: bool = False) -> Any:
        """A function of one flat point, in place of the model's free or natural variables.

        With `gradient`, it gives the one output followed by its gradient.
        """
        import pymc
        import pytensor.tensor as pt
        from pytensor.compile import SharedVariable
        from pytensor.graph.replace import clone_replace, graph_replace
        from pytensor.graph.traversal import graph_inputs

        variables, shapes = (self._natural, self._shapes) if natural else (self._free, self._free_shapes)
        point, first, pieces = pt.dvector("point"), 0, {}
        for variable, shape in zip(variables, shapes, strict=True):
            piece, first = point[first : first + math.prod(shape)].reshape(shape), first + math.prod(shape)
            pieces[variable] = variable.type.filter_variable(piece.astype(variable.dtype))
        # PyTensor 2's `graph_replace` fails where one of these variables bounds another.
        flat = clone_replace(pt.concatenate([each.ravel() for each in outputs]), pieces)
        if not gradient:
            return pymc.compile([point], flat, on_unused_input="ignore")
        # The model's data become constants, so that the point is the machine code's only argument.
        data = [each for each in graph_inputs([flat]) if isinstance(each, SharedVariable)]
        constants = {each: each.type.filter_variable(pt.constant(each.get_value())) for each in data}
        value = pymc.pytensorf.rewrite_pregrad(graph_replace(flat.sum(), constants, strict=False))
        both = pt.concatenate([value[None], pt.grad(value, point)]).astype("float64")
        return pymc.compile([point], both, mode="NUMBA")

    @cached_property
    def _potential_and_gradient(self) -> list[Any]:
        """Both at once, and so before any clock starts."""
        return [self._compile([-self._model.logp()], gradient=wanted) for wanted in (False, True)]

    @cached_property
    def native_density(self) -> Any:
        import numba

        from samplerbench.runtime.numba.native_density import NativeDensity

        both, dim = self._potential_and_gradient[1].vm.jit_fn, self.free_dim
        word, numbers = numba.int64, numba.types.CPointer(numba.float64)

        def log_density(
            _: int, propto: int, jacobian: int, x: Any, value: Any, gradient: Any, error: int
        ) -> int:
            try:
                (found,) = both(numba.carray(x, dim))
            except Exception:
                return 1
            value[0] = -found[0]
            for i in range(dim):
                gradient[i] = -found[1 + i]
            return 0

        function = numba.cfunc(numba.int32(word, word, word, numbers, numbers, numbers, word))(log_density)
        return NativeDensity(function.address, 0, LOCK, function)

    @cached_property
    def _plain_potential(self) -> Any:
        return self._compile([-self._model.logp(jacobian=False)])

    @cached_property
    def _constrain(self) -> Any:
        return self._compile(self._model.replace_rvs_by_values(self._natural))

    @cached_property
    def _unconstrain(self) -> Any:
        transforms = [(variable, self._model.rvs_to_transforms[variable]) for variable in self._natural]
        free = [
            x if transform is None else transform.forward(x, *x.owner.inputs) for x, transform in transforms
        ]
        return self._compile(free, natural=True)

    def free_potential(self, z: Array) -> Array:
        return by_row(self._potential_and_gradient[0], z, 1)[:, 0]

    def free_gradient(self, z: Array) -> Array:
        return by_row(self._potential_and_gradient[1], z, 1 + self.free_dim)[:, 1:]

    def plain_potential(self, z: Array) -> Array:
        return by_row(self._plain_potential, z, 1)[:, 0]

    def constrain(self, z: Array) -> Array:
        return by_row(self._constrain, z, len(self.names))

    def unconstrain(self, x: Array) -> Array:
        return by_row(self._unconstrain, x, self.free_dim)
