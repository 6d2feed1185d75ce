"""Graphs and their readers."""
