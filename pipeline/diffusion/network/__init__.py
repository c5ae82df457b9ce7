"""Runs a model's networks. Importing any module here takes seconds."""

from ....backends.host import defaults_in_environment

# By default torch's threads spin while they wait for each other, which on a machine that has
# other work makes a run several times slower.
with defaults_in_environment(OMP_WAIT_POLICY="PASSIVE", TORCHINDUCTOR_CACHE_DIR=None):
    import diffusers  # noqa: F401
    import torch

    # Some OpenMP libraries read their variables only when they are first called.
    torch.get_num_threads()
