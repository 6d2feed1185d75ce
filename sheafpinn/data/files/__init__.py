"""A user's own graph, from delimited tables or one .npz archive."""
