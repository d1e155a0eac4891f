"""The suite in a browser. `gaussmarker app` serves it."""

import os

# Gradio's telemetry is on unless this says otherwise.
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
