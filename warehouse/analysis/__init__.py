"""Questions put to stored runs: each loads arrays, calls the statistics and returns values."""
