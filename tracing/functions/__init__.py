"""The functions of NumPy, other than ufuncs, that can be traced. Importing this package registers them."""

from samplerbench.tracing.functions import elementwise, new_arrays, products, reductions, views  # noqa: F401
