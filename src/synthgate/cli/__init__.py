"""The `synthgate` command: one module or folder for each subcommand."""
