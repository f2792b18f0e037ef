"""The warm-up of step and mass matrix that NUTS, HMC and MALA share."""
