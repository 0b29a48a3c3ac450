"""Labelled data, training and evaluation."""
