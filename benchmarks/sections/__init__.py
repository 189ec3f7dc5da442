"""One module per section of the table. Each has `benchmarks(settings)`."""
