"""Shell commands of skills: whose they are, and how a harness is made to send them to `exec`."""
