"""NVIDIA GPUs: CUDA C through NVRTC and the driver."""
