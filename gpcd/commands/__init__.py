"""One module per command. Each has a `main` that reads `sys.argv`."""
