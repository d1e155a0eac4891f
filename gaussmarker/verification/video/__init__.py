"""The search of a video or an animation, whose frames are read together."""
