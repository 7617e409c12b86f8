"""Jobs, their queue, and the three steps that they run."""
