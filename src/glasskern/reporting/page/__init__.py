"""The parts of the report: its facts, cards, pictures and calculator, and their templates."""
