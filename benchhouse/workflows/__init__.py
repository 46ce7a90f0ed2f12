"""The work that starts benchmark commands: running, confirming, bisecting and timing layers."""
