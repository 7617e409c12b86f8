"""What the commands do on files, with no service."""
