"""From cells of text to numbers, times, scores and headers."""
