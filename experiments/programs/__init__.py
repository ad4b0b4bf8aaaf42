"""Running the user's own code, and telling when it has changed."""
