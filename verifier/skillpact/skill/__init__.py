"""Finds skills and reads them into frozen values that know their place in a file."""
