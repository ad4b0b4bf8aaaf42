"""One module a command, each with a click `command`. Modules that start with `_` are helpers.

`--help` imports every module, so anything heavy is imported inside the command, after `bootstrap.setup()`.
"""
