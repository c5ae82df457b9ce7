"""The WGSL library, and the compiler that turns it into kernels."""
