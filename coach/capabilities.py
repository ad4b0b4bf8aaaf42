"""The special tools that a suggestion may name, if the agent has them."""

from coach.events import Action

SEMANTIC = ("find_definitions", "code_structure", "find_callers", "find_imports")
TOOLS: dict[str, Action] = {
    **dict.fromkeys(SEMANTIC, "semantic"),
    "file_read_batch": "read",
    "run_tests": "test",
}
# These come as a program or as an MCP server.
PROGRAMS = ("jetsam", "blq")
CAPABILITIES = (*TOOLS, *PROGRAMS)


def split_name(tool: str) -> tuple[str, str]:
    """The MCP server, if any, and the tool's own name."""
    server, _, name = tool.removeprefix("mcp__").rpartition("__") if tool.startswith("mcp__") else ("", "", tool)
    return server, name


def capability_of(tool: str) -> str:
    server, name = split_name(tool)
    if name in CAPABILITIES:
        return name
    return next((program for program in PROGRAMS if program in server.replace("-", "_").split("_")), "")
