"""The one way out for every file: mark its pixels, encode, check, sign, record, save, resume."""
