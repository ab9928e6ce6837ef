"""The words that people write for a gap."""

GAPS = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null"}
# Among other words these are levels: "None" is an answer to "Which garage?".
GAPS_AMONG_VALUES = ["None", "none", "na", "NAN", "Null"]
# The marks of UCI, and of SAS and Stata. They are gaps only among numbers, dates and times.
GAP_MARKS = ["?", "."]
