"""What `kibitzer serve` runs: a small supervisor, a web process and a worker."""
