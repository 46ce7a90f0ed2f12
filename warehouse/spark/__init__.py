"""The views and named queries on Spark."""
