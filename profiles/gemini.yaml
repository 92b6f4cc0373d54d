# For Gemini CLI with an API key: astbox run -p gemini -- gemini
version: 1
description: The default, with a route to Google's Gemini API for Gemini CLI
extends: default

# With GOOGLE_GEMINI_BASE_URL set, it would choose a way of signing in that it then rejects. So it
# reaches the route by the API's real name.
credentials:
  - {preset: gemini, url_env: []}

env:
  pass: [GEMINI_MODEL]
  set:
    # Whatever the workspace's settings make it run is confined. Its list of trusted folders is not
    # inside, and without one it refuses --prompt.
    GEMINI_CLI_TRUST_WORKSPACE: "true"
    # Otherwise these two spend 70 s on retries before they say that a registry is blocked.
    npm_config_fetch_retry_mintimeout: "100"
    pnpm_config_fetch_retry_mintimeout: "100"
