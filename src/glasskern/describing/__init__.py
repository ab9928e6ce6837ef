"""A fitted model in words: what it predicts and promises, and its values as short text.

It reads only a record, so an estimator can show its summary in a notebook.
"""
