"""A model as SQL, ONNX or JavaScript, for scoring where Python is not."""
