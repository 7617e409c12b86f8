"""Records as the core takes them."""
