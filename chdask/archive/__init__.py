"""The store, and the runner that keeps it up to date."""
