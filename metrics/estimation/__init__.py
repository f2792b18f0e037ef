"""What turns an estimator into a score: effective sizes, exact samples, floors and intervals."""
