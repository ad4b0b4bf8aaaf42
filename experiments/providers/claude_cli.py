"""`claude-cli:MODEL`: one `claude -p` process a call, on whatever login the client has."""

import asyncio
import os
import signal
import tempfile
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

from experiments.providers import prices
from experiments.providers.base import Outage, Reply, Request, RequestRejected
from experiments.providers.claude_output import read_output
from experiments.providers.environment import Endpoint, call_timeout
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
}
# The client asks the model to go on with a reply that was cut off, up to three times.
MOST_TURNS = 4
PREAMBLE_TOKENS = 1000


class ClaudeCliProvider:
    def __init__(self, model: str, endpoint: Endpoint) -> None:
        self.model = model
        self.endpoint = endpoint
        self._timeout = call_timeout()

    async def complete(self, request: Request) -> Reply:
        if not request.user.strip():
            raise RequestRejected("claude takes no empty prompt.")
        try:
            with tempfile.TemporaryDirectory(prefix="kibitzer-claude-") as folder:
                stdout, stderr = await self._run(request, Path(folder))
        except TimeoutError:
            raise Outage("connection", "claude didn't answer in time (KIBITZER_MODEL_TIMEOUT).") from None
        except FileNotFoundError:
            raise Outage("model", "There is no `claude` on PATH: npm install -g @anthropic-ai/claude-code") from None
        except OSError as error:
            raise Outage("connection", f"Can't run claude: {error.strerror}") from None
        return read_output(stdout, stderr, self.model, request, self.endpoint)

    def worst_cost(self, request: Request) -> float | None:
        # The last turn is the dearest. The client may write all of its input to the cache, at up to twice the price.
        longest = most_tokens(request).input_tokens + PREAMBLE_TOKENS + (MOST_TURNS - 1) * request.max_tokens
        usage = Usage(2 * longest, request.max_tokens)
        turn = prices.cost(prices.expand_claude_alias(self.model), self.endpoint.url, usage)
        return None if turn is None else MOST_TURNS * turn

    async def close(self) -> None:
        """Each call cleans up after itself."""

    async def _run(self, request: Request, folder: Path) -> tuple[str, str]:
        # In a file, because arguments have a size limit and other users can read them.
        system = folder / "system.txt"
        system.write_bytes(request.system.encode(errors="replace"))
        # A leading slash would make the prompt a command for the client.
        prompt = f" {request.user}" if request.user.startswith("/") else request.user
        process = await asyncio.create_subprocess_exec(
            *("claude", *OPTIONS, "--model", self.model, "--system-prompt-file", system),
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            cwd=folder,
            env=_environment(request),
            start_new_session=True,
        )
        try:
            async with asyncio.timeout(self._timeout):
                stdout, stderr = await process.communicate(prompt.encode(errors="replace"))
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
            raise
        return stdout.decode(errors="replace"), stderr.decode(errors="replace")


def _environment(request: Request) -> dict[str, str]:
    # CLAUDECODE marks a shell inside Claude Code, where the client may refuse to start.
    foreign = ("KIBITZER_", "OPENAI_", "OLLAMA_", "CLAUDECODE")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    return inherited | SWITCHES | {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(request.max_tokens)}
