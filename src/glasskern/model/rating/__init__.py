"""A sum of terms as a rating table or a scorecard, from which a prediction can be worked out."""
