"""The `paper` scheme: GaussMarker as published (Li et al., ICML 2025). See docs/paper.md."""
