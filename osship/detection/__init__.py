"""A small ship detector, its training loop and its COCO scores."""
