"""Statistics on NumPy arrays that have one row for each series. Nothing here reads or prints.

In a matrix of history the oldest value is on the left, where shorter series are padded with NaN.
"""
