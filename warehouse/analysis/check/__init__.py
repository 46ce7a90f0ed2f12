"""Judging the runs of one commit against the history of the main branch."""
