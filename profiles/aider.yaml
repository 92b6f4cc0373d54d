# For aider with an API key: astbox run -p aider -- aider
version: 1
description: The default, with a route for aider to each model API whose key is set
extends: default

credentials:
  - {preset: anthropic, optional: true}
  - {preset: openai, client: aider, optional: true}
  - {preset: gemini, optional: true}

env:
  pass: [AIDER_MODEL, AIDER_WEAK_MODEL, AIDER_EDITOR_MODEL]
  set:
    # Updates, analytics and the list of prices have no way out, so they are not tried.
    AIDER_ANALYTICS: "false"
    AIDER_CHECK_UPDATE: "false"
    AIDER_SHOW_RELEASE_NOTES: "false"
    LITELLM_LOCAL_MODEL_COST_MAP: "True"
    # Otherwise these two spend 70 s on retries before they say that a registry is blocked.
    npm_config_fetch_retry_mintimeout: "100"
    pnpm_config_fetch_retry_mintimeout: "100"
