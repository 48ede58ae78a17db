"""Rows and settings in, a model out."""
