"""Version 2 in a model's noise: writing it there, and what else needs the model or its noise."""
