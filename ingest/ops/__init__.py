"""Tensor operations: their keys and costs, reading them from ONNX, and benchmarking them."""
