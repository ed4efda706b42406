"""The commands of `authoring`, one in each module."""

TITLE = "Writing a contract"
COMMANDS = {
    "adopt": "write the missing contracts of a repository, and its workflow",
    "init": "draft a contract from a skill's code, or from watching it run",
    "migrate": "move a contract to a later version of the format",
    "mcp-annotations": "derive each MCP tool's hints from the contract",
    "mcp-check": "compare what an MCP server serves with the contract",
}
