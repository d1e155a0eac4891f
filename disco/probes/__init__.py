"""The questions put about one frame, and what their replies amount to.

A probe sees a model only through `ask`, so the same code drives a run, counts its queries in
advance, and reads it back from its log.
"""
