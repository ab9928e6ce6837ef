"""The report as HTML: its cards, pictures and calculator, and their templates."""
