"""NVIDIA GPUs: CUDA C through CuPy and NVRTC."""
