"""Version 2 in a picture's pixels: writing it there, and measuring it."""
