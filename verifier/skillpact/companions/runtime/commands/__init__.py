"""The commands of `runtime`, one in each module."""

TITLE = "Running skills"
COMMANDS = {
    "list": "list the tools of the skills below a folder",
    "prepare": "fetch the packages that tools need, so that they run offline",
    "run": "call one tool, confined to what it declares",
    "exec": "run a shell command of a skill, confined to what the skill declares",
    "hook": "send an agent's shell commands of skills to `exec`",
    "mcp": "serve the tools over MCP, each confined to what it declares",
    "prompt": "write security guidance for a system prompt",
}
