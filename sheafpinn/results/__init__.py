"""Records, timings, tables and figures."""
