"""Videos and animations, as frames. The watermark and the audit both read video through this."""
