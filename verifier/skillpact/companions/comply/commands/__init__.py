"""The commands of `comply`, one in each module."""

TITLE = "Agents' behaviour"
COMMANDS = {
    "comply": "grade whether an agent followed a skill: timeline, draft, grade, run",
}
