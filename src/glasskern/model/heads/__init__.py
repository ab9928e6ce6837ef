"""From a record's predictors to its outputs. Each head is written once, for every target."""
