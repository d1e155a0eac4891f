"""Carry out an audit: stage its frames, and put its questions to one model or several."""
