"""Scripts for the user's own interpreter. They import nothing of ours, and must run on Python 3.8."""
