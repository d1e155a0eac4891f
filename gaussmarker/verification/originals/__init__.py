"""A copy beside its unmarked original: find that in a folder, align the two, and subtract."""
