"""Response logs: uploading, training and serving."""
