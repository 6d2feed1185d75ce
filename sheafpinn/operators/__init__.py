"""Linear operators without parameters."""
