"""The suite in a browser. `gaussmarker app` serves it."""

import os

# Gradio reads this as it is imported.
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
