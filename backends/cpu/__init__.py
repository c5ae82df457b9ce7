"""The CPU: vectorised LLVM on threads."""
