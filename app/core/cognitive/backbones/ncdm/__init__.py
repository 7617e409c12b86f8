"""The neural backbone."""
