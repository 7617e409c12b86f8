"""Datasets of either kind: finding them, uploading to them and removing from them."""
