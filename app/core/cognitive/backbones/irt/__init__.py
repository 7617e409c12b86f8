"""Backbones of one dimension, whose posterior is exact."""
