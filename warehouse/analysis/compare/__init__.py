"""Comparing two sides, such as two commits, two machines or two result files."""
