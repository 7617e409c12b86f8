"""Each command, with its options and help. It imports its work only as it runs, so that `--help` is quick."""
