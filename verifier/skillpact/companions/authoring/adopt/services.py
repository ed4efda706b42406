"""The well-known hosts whose use costs money, or sends a message to somebody."""

from skillpact.skill.scopes import Effect

_PAID = {
    "api.anthropic.com": "anthropic",
    "api.openai.com": "openai",
    "generativelanguage.googleapis.com": "google-gemini",
    "aiplatform.googleapis.com": "google-vertex-ai",
    "openrouter.ai": "openrouter",
    "api.mistral.ai": "mistral",
    "api.deepseek.com": "deepseek",
    "api.groq.com": "groq",
    "api.x.ai": "xai",
    "api.perplexity.ai": "perplexity",
    "api.replicate.com": "replicate",
    "api.stability.ai": "stability-ai",
    "api.elevenlabs.io": "elevenlabs",
    "api.deepgram.com": "deepgram",
    "dashscope.aliyuncs.com": "dashscope",
    "fal.run": "fal",
    "queue.fal.run": "fal",
    "api.firecrawl.dev": "firecrawl",
    "api.tavily.com": "tavily",
    "api.exa.ai": "exa",
    "serpapi.com": "serpapi",
    "api.twilio.com": "twilio",
}
_MESSAGING = {
    "slack.com": "slack",
    "hooks.slack.com": "slack",
    "discord.com": "discord",
    "api.telegram.org": "telegram",
    "api.twilio.com": "sms",
    **dict.fromkeys(
        ("api.sendgrid.com", "api.mailgun.net", "api.resend.com", "api.postmarkapp.com"), "email"
    ),
    "smtp.gmail.com": "email",
}


def services_at(host: str) -> dict[Effect, str]:
    """The entries of `spend` and `send` that reaching this host implies."""
    tables: dict[Effect, dict[str, str]] = {"spend": _PAID, "send": _MESSAGING}
    return {effect: table[host] for effect, table in tables.items() if host in table}
