"""The layers of ONNX models, their measured times, and the lower bounds that follow from them."""
