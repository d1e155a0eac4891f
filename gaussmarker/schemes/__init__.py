"""Watermark schemes: tensor maths on noise of shape (B, C, H, W), with no models and no files."""
