"""Version 2's reader: from pixels to evidence. It knows nothing of models or of training."""
