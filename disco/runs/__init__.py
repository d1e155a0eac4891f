"""An audit's stored record, a versioned folder with a manifest, frames and a log; and its reader."""
