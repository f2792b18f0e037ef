"""Laws in one dimension, as the target plus a spline."""
