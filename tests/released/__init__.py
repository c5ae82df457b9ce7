"""What worked in the released commit still works, and what it stored still opens.

`data/` was written by that commit, through `make.py`, so these tests need no history. Where git has
the commit, the samples are also compared at their full size.
"""
