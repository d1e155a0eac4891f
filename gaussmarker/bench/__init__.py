"""Edits, test pictures and measures, for finding out what a mark survives."""
