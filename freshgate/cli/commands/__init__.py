"""One module for each subcommand of `freshgate`."""
