"""Methods that compute exp(−tA)u."""
