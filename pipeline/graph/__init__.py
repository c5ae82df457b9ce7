"""The op graph: its nodes, and the ways to make and join them."""
