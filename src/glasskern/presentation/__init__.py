"""Plots and the report. They read a fitted record, and never a solver.

A presenter, chosen once by the record's kind, says what to show. `views` work out what each picture
holds, `drawing` draws it, and `templates` lay out the page. None of those asks which kind it has.
"""
