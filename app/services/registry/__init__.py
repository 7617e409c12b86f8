"""Models, their versions, and the aliases that release them."""
