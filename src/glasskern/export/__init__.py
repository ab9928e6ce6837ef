"""A model for scoring where Python is not.

`lowering` turns a record into one graph of plain operations. SQL, ONNX and JavaScript are each
written from that graph, and know no head. `outcomes` adds a regression's distribution. The workbook
shows its working, so `excel` runs the same head on formulas instead.
"""
