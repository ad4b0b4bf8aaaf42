import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report


@click.command("login")
@click.argument("username", required=False)
@json_option
def command(username: str | None, as_json: bool) -> None:
    """Print a sign-in link, for you or for USERNAME.

    It works once, within 15 minutes.
    """
    bootstrap.setup()
    from experiments.access.models import SignInLink
    from experiments.access.users import find_user

    link = SignInLink.issue(find_user(username))
    report({"url": link}, link, as_json)
