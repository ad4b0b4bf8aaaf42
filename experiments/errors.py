class InputError(Exception):
    """Something that a person gave us can't be used. The message names the cause and is shown as it is."""
