"""Runs a model's networks. Importing any module here takes seconds."""

import logging

from ....backends.host import defaults_in_environment

# By default torch's threads spin while they wait for each other, which on a machine that has
# other work makes a run several times slower.
with defaults_in_environment(OMP_WAIT_POLICY="PASSIVE", TORCHINDUCTOR_CACHE_DIR=None):
    # These import torchao, which warns of each of its optional kernels that it cannot load.
    _disabled = logging.root.manager.disable
    logging.disable(max(_disabled, logging.WARNING))
    try:
        import diffusers.models.modeling_utils  # noqa: F401
        import torch
    finally:
        logging.disable(_disabled)

    # Some OpenMP libraries read their variables only when they are first called.
    torch.get_num_threads()
