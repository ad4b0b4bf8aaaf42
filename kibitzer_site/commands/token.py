import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report


@click.command("token")
@click.argument("name")
@click.option(
    "--scope",
    type=click.Choice(["viewer", "reviewer", "admin", "coach"]),
    help="What it may do; `coach` only reports an agent's events. By default, all that its user may.",
)
@click.option("--user", "username", help="Whom it acts as. By default, the owner of this site.")
@click.option("--revoke", is_flag=True, help="End that user's tokens of this name instead.")
@json_option
def command(name: str, scope: str | None, username: str | None, revoke: bool, as_json: bool) -> None:
    """Print a new API token."""
    bootstrap.setup()
    from experiments.access import tokens
    from experiments.access.roles import role_of
    from experiments.access.users import find_user

    user = find_user(username)
    if revoke:
        count = tokens.revoke_named(user, name)
        report({"revoked": count}, f"Revoked {count}.", as_json)
        return
    scope = scope or role_of(user) or "viewer"
    secret = tokens.create_token(user, name, scope)
    report({"token": secret, "scope": scope, "user": user.username}, secret, as_json)
