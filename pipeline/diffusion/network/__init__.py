"""Runs a model's networks. Importing any module here takes seconds."""

import os

# By default torch's threads spin while they wait for each other, which on a machine that has
# other work makes a run several times slower. OpenMP reads this when torch is imported.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
