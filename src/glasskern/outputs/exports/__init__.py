"""A model of additive form as SQL or ONNX, for scoring where Python is not."""
