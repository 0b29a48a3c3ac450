"""From a match to features, a probability and a rank."""
