"""From "marked" to "which image": records, fingerprints, credentials and the evidence report."""
