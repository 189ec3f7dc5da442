"""The toolchain, the compile cache and the sampler."""
