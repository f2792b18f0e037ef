"""The interfaces of targets, algorithms and metrics, their registry, and basics that all folders use."""
