"""Readers turn the bytes of a file into TestResults messages. `registry` picks the reader."""
