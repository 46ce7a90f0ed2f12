"""The stored files: their tables, and how batches are published, merged and verified."""
