"""From the log of suggestions to changes that a person can approve."""
