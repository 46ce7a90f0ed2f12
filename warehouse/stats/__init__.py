"""Statistics. They take arrays with a row for each series, return frozen values, and never print.

A matrix of history has the oldest value on the left. Shorter series are padded there with NaN.
"""
