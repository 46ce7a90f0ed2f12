"""Readers of TensorFlow's messages, in protobuf's binary, JSON and text formats."""
