"""An SVG badge with the run's level. It holds no text from a skill."""

from skillpact.gate.results import Level, Report

_LABEL = "SkillPact"
_COLOURS = {Level.NONE: "#6e7781", Level.L1: "#9a6700", Level.L2: "#0969da", Level.L3: "#1a7f37"}
_FAILED = "#cf222e"
_CHARACTER_WIDTH, _PADDING = 6, 7


def badge(report: Report) -> str:
    value = report.level.value if report.is_ok else f"{report.level.value}, failing"
    colour = _COLOURS[report.level] if report.is_ok else _FAILED
    left, right = (len(text) * _CHARACTER_WIDTH + 2 * _PADDING for text in (_LABEL, value))
    return f"""\
<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img">
  <title>{_LABEL}: {value}</title>
  <rect width="{left + right}" height="20" rx="3" fill="{colour}"/>
  <path d="M3 0H{left}V20H3a3 3 0 0 1-3-3V3a3 3 0 0 1 3-3" fill="#444"/>
  <g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11">
    <text x="{_PADDING}" y="14" textLength="{left - 2 * _PADDING}">{_LABEL}</text>
    <text x="{left + _PADDING}" y="14" textLength="{right - 2 * _PADDING}">{value}</text>
  </g>
</svg>"""
