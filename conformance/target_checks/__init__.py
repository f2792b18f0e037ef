"""The single checks of `check_target`, and the evidence that they share."""
