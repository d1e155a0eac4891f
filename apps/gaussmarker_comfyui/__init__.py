"""The ComfyUI node pack. See docs/comfyui.md."""
