"""One report on traces, as text, as JSON and for GitHub. These return lines, and print nothing."""
