"""The Langevin diffusion itself."""
