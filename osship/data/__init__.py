"""Images, labels, manifests and drawn scenes."""
