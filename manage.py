#!/usr/bin/env python3
"""Django's commands and Kibitzer's own, from a checkout."""

import os
import sys

from kibitzer_site import bootstrap, cli


def main() -> None:
    if len(sys.argv) == 1 or sys.argv[1] in ("-h", "--help"):
        print("`manage.py help` lists Django's commands. Kibitzer's are below.\n")
        cli.main(["--help"])
    elif sys.argv[1] in cli.command_names():
        cli.main()
    else:
        from django.core.management import execute_from_command_line

        os.environ[bootstrap.SETTINGS_VARIABLE] = "kibitzer_site.settings"
        execute_from_command_line()


if __name__ == "__main__":
    main()
