"""Readers of the files that other benchmark tools and profilers write."""
