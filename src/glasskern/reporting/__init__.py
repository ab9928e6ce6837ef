"""Plots, the report and validation. They read a fitted record, and never a solver.

A presenter, chosen once by the record's kind, says what to show. `views` work out what each picture
holds, `drawing` draws it, `checks` compare predictions with outcomes, and `page` lays out the
report. None of those asks which kind of model it has.
"""
