"""The ingest pipeline: finding files, reading them and publishing batches.

The files are split into shares. A worker converts a share and stages it as batches, which become
visible when they are published.
"""
