"""Workflows that start benchmark commands: run, confirm, bisect and model bench."""
