"""Sign in with ChatGPT: OpenAI's way for an open-source app to draw on the user's plan."""

KIND = "chatgpt"
DEFAULT_GATEWAY = "chatgpt"
USAGE_PAGE = "https://chatgpt.com/settings/usage"
