from pathlib import Path

import click

from kibitzer_site import bootstrap
from kibitzer_site.commands._output import json_option, report


@click.command("token")
@click.argument("name")
@click.option(
    "--scope",
    type=click.Choice(["viewer", "reviewer", "admin", "coach"]),
    help="What the token may do. `coach` can only report an agent's events.  [default: all that its user may do]",
)
@click.option("--user", "username", help="The user that the token acts as.  [default: the site's owner]")
@click.option(
    "--project", metavar="FOLDER", help="Tie a coach token to the project in this folder, where its sessions count."
)
@click.option("--revoke", is_flag=True, help="Revoke that user's tokens called NAME, and make none.")
@json_option
def command(
    name: str, scope: str | None, username: str | None, project: str | None, revoke: bool, as_json: bool
) -> None:
    """Print a new API token.

    NAME is a label of your choice, by which you can revoke it. The token is shown only this once.
    """
    bootstrap.setup()
    from experiments.access import tokens
    from experiments.access.models import hashed
    from experiments.access.roles import role_of
    from experiments.access.users import find_user

    user = find_user(username)
    if revoke:
        count = tokens.revoke_named(user, name)
        report({"revoked": count}, f"Revoked {count}.", as_json)
        return
    scope = scope or role_of(user) or "viewer"
    if project and scope != "coach":
        raise click.UsageError("--project goes with --scope coach.")
    secret = tokens.create_token(user, name, scope)
    if project:
        from coach.coaching import project_at
        from coach.models import TokenTie
        from coach.readers.loose import file_path

        folder = file_path(project, str(Path.cwd()))  # It may be on another machine.
        TokenTie.objects.create(token=user.tokens.get(digest=hashed(secret)), project=project_at(folder), trusted=True)
    report({"token": secret, "scope": scope, "user": user.username}, secret, as_json)
