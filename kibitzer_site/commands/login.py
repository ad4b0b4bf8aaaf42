import json

import click

from kibitzer_site import bootstrap


@click.command("login")
@click.argument("username", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def command(username: str | None, as_json: bool) -> None:
    """Print a sign-in link, for you or for USERNAME.

    It works once, within 15 minutes.
    """
    bootstrap.setup()
    from experiments.access.models import SignInLink
    from experiments.access.users import find_user

    link = SignInLink.issue(find_user(username))
    click.echo(json.dumps({"url": link}) if as_json else link)
