"""Brings a store up to date with a graph of stages. Nothing here knows any stage by name."""
