"""The studies that ship with samplerbench, as TOML."""
