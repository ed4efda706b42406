"""The commands of `interop`, one in each module."""

TITLE = "Other formats"
COMMANDS = {
    "policy-compile": "turn the decisions into a harness's settings",
    "export": "turn the decisions into HushSpec, Rego, APS or ACS",
    "convert": "convert a contract to or from MDA, AutoVault or os-capability",
    "owasp": "hold a skill's evidence against the OWASP Agentic Skills Top 10",
}
