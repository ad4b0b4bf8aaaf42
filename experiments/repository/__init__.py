"""The user's own repository: the files that hold prompts, and its commits."""
