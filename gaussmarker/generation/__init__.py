"""What drives a pipeline: prompts, batches, and marking its draws of noise."""
