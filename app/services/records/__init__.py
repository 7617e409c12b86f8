"""Tabular records: uploading, training and serving."""
