"""An import path that the manual of 0.2.0 showed. The function is `samplerbench.check_target`."""

from samplerbench.conformance.targets import check_target as check_target
