"""Watermark schemes. The insides of `pilot` and `paper` are private to this package."""
