"""Who may do what: roles, API tokens and signing in."""
