"""A model for scoring where Python is not.

`lowering` turns a record into one graph of plain operations. SQL, ONNX and JavaScript are each
written from that graph, and know no head.
"""
