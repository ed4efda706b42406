"""Checks that Agent Skills do only what their SkillPact contracts say."""

__version__ = "0.3.0"
