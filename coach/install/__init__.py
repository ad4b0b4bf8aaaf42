"""Putting the coach's hooks into a project's Claude Code settings, and taking them out."""
