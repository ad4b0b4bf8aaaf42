"""`claude-cli:MODEL`: one `claude -p` process a call, on whatever login the client has."""

import asyncio
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE

from experiments.digest import digest
from experiments.process_group import ProcessGroup
from experiments.providers.anthropic import VARIABLES
from experiments.providers.base import Origin, Outage, Request, RequestRejected, Unsendable
from experiments.providers.claude_output import read_output
from experiments.providers.environment import variable_of
from experiments.providers.messages import refuse_names
from experiments.providers.prices import Tariff, expand_claude_alias, listed_tariff
from experiments.providers.provider import Completion, Provider
from experiments.providers.usage import Usage, most_tokens

# A bare model: none of the user's tools, settings, CLAUDE.md, hooks or MCP servers. (`--bare` breaks the login.)
OPTIONS = (
    *("--print", "--output-format", "stream-json", "--verbose", "--no-session-persistence"),
    *("--tools", "", "--setting-sources", "", "--strict-mcp-config", "--disable-slash-commands"),
)
SWITCHES = {
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # Or `@path` in a prompt would send that file.
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "DISABLE_AUTO_COMPACT": "1",
    # Or a refused prompt would be asked again, even of another model, and the texts joined.
    "CLAUDE_CODE_DISABLE_REFUSAL_FALLBACK": "1",
    "CLAUDE_CODE_DISABLE_REFUSAL_RETRY": "1",
    "CLAUDE_CODE_NO_MODEL_FALLBACK": "1",
    # Or the prompt would hold the temporary folder's path and today's date.
    "CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO": "1",
    "CLAUDE_CODE_DISABLE_CURRENT_DATE": "1",
}
# Not passed on: other providers' keys, the mark of a shell inside Claude Code, where the client may refuse to start,
# and a person's own preferences, which would change the request without being part of a version.
WITHHELD = (
    *("KIBITZER_", "OPENAI_", "OLLAMA_", "CLAUDECODE", *VARIABLES.names),
    *("CLAUDE_CODE_EFFORT_LEVEL", "CLAUDE_CODE_EXTRA_BODY", "CLAUDE_CODE_DISABLE_THINKING", "MAX_THINKING_TOKENS"),
)
EFFORTS = ("low", "medium", "high", "xhigh", "max")
# The client asks the model to go on with a reply that was cut off, up to three times.
MOST_TURNS = 4
PREAMBLE_TOKENS = 1000


class ClaudeCliProvider(Provider):
    variables = VARIABLES
    concurrency = 4  # A `claude` process is heavy.

    @property
    def account(self) -> str:
        return digest([super().account, shutil.which("claude") is not None])

    def translate(self, request: Request) -> list[str]:
        """The client's arguments."""
        refuse_names(request)
        advice = "Remove it, or use anthropic:MODEL."
        if request.tools:
            raise Unsendable(f"a list of tools. {advice}")
        if any(message.images for message in request.messages):
            raise Unsendable(f"an image. {advice}")
        if [message.role for message in request.messages[len(request.leading_system) :]] != ["user"]:
            raise Unsendable(f"a conversation with earlier messages. {advice}")
        arguments = [*OPTIONS, "--model", self.model]
        for name, value in request.settings.items():
            if name != "reasoning_effort" or value not in EFFORTS:
                raise Unsendable(f"the setting {name} = {value!r}. {advice}")
            arguments += ["--effort", value]
        return arguments

    async def send(self, request: Request, origin: Origin) -> Completion:
        # The client has a login of its own, so it needs no key.
        if (fault := self.endpoint.fault) and fault.kind != "key":
            raise Outage(fault.kind, str(fault))
        if not request.user.strip():
            raise RequestRejected("claude takes no empty prompt.")
        try:
            with tempfile.TemporaryDirectory(prefix="kibitzer-claude-") as folder:
                stdout, stderr = await self._run(request, Path(folder))
        except TimeoutError:
            late = "claude didn't answer in time (KIBITZER_MODEL_TIMEOUT)."
            raise Outage("connection", late, maybe_billed=True) from None
        except FileNotFoundError:
            raise Outage("model", "There is no `claude` on PATH: npm install -g @anthropic-ai/claude-code") from None
        except OSError as error:
            raise Outage("connection", f"Can't run claude: {error.strerror}") from None
        completion = read_output(stdout, stderr, self.model, request, self.endpoint)
        # The client's figure comes from its own list, and is a guess for a model that it doesn't know.
        return replace(completion, cost=None) if self.given_tariff else completion

    def worst_cost(self, request: Request) -> float | None:
        turn = super().worst_cost(request)
        return None if turn is None else MOST_TURNS * turn

    def worst_usage(self, request: Request) -> Usage:
        # The last turn is the dearest. The client may write all of its input to the cache, for an hour.
        longest = most_tokens(request).input_tokens + PREAMBLE_TOKENS + (MOST_TURNS - 1) * request.limit
        return Usage(longest, request.limit, 0, longest, longest)

    def tariff(self) -> Tariff | None:
        return super().tariff() or listed_tariff(expand_claude_alias(self.model), self.address)

    def _environment(self, request: Request) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(WITHHELD)}
        server = {name: value for name in VARIABLES.names if (value := os.environ.get(variable_of(name, self.server)))}
        return inherited | server | SWITCHES | {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(request.limit)}

    async def _run(self, request: Request, folder: Path) -> tuple[str, str]:
        # In a file, because arguments have a size limit and other users can read them.
        system = folder / "system.txt"
        system.write_bytes(request.system.encode(errors="replace"))
        # A leading slash would make the prompt a command for the client.
        prompt = f" {request.user}" if request.user.startswith("/") else request.user
        with ProcessGroup() as group:
            process = await asyncio.create_subprocess_exec(
                *("claude", *self.translate(request), "--system-prompt-file", str(system)),
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                cwd=folder,
                env=self._environment(request),
                process_group=group.id,
            )
            try:
                async with asyncio.timeout(self.timeout):
                    stdout, stderr = await process.communicate(prompt.encode(errors="replace"))
            finally:
                group.kill()
                await process.wait()
        return stdout.decode(errors="replace"), stderr.decode(errors="replace")
