"""A picture as fills and ops see it, and the work that several of them share."""
