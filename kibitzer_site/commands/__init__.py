"""The commands, in modules by subject. Modules that start with `_` are helpers.

`--help` imports every module, so anything heavy is imported inside the command, after `bootstrap.setup()`.
"""

COMMANDS_IN = {
    "setting_up": ["init", "new", "reload"],
    "measuring": ["run", "propose", "compare", "ci", "optimize", "regrade"],
    "sweep": ["sweep"],
    "unfinished": ["status", "resume", "cancel"],
    "own_files": ["prompts", "pull"],
    "housekeeping": ["rename", "archive", "delete"],
    "people": ["user", "login", "token"],
    "serve": ["serve", "worker"],
    "calibrate": ["calibrate"],
    "coach": ["coach"],
    "doctor": ["doctor"],
    "export": ["export"],
    "models": ["models"],
    "problems": ["problems"],
}
MODULE_OF = {name: module for module, names in COMMANDS_IN.items() for name in names}
