"""Attacks by someone without the key. Pictures are (B, 3, h, w) in [-1, 1]."""
