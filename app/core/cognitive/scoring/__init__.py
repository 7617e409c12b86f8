"""What a version says about learners and exercises."""
