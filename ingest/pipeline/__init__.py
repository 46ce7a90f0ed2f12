"""An ingest from end to end: finding files, reading them and publishing batches."""
