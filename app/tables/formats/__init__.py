"""From bytes to cells of text, and back."""
