"""What runs in the sandbox's own processes. It may import the standard library and this package, and nothing else."""
