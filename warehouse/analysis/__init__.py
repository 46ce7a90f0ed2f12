"""Questions about stored runs. Each loads arrays, calls the statistics and returns values."""
