"""Devices that run kernels. They know the IR, and never an op."""
