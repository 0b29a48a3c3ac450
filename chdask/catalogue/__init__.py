"""The holes of one date as physical objects, and their identities over time."""
