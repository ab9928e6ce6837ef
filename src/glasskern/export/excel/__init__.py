"""The rating table as a workbook, with live formulas that score one row."""
