"""What a video or an animation needs on its way out, beyond what a picture does."""
