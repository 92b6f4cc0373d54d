# For opencode with an API key: astbox run -p opencode -- opencode
version: 1
description: The default, with a route for opencode to each model API whose key is set
extends: default

credentials:
  # Unlike Anthropic's own clients, it would not add /v1 to ANTHROPIC_BASE_URL.
  - {preset: anthropic, client: opencode, optional: true, url_env: []}
  - {preset: openai, client: opencode, optional: true}
  - preset: gemini
    client: opencode
    optional: true
    from: env:GOOGLE_GENERATIVE_AI_API_KEY,GEMINI_API_KEY,GOOGLE_API_KEY
    env: [GOOGLE_GENERATIVE_AI_API_KEY, GEMINI_API_KEY]

env:
  set:
    # These downloads have no way out, so they are not tried. It has a list of models built in.
    OPENCODE_DISABLE_AUTOUPDATE: "1"
    OPENCODE_DISABLE_LSP_DOWNLOAD: "1"
    OPENCODE_DISABLE_MODELS_FETCH: "1"
    # Otherwise these two spend 70 s on retries before they say that a registry is blocked.
    npm_config_fetch_retry_mintimeout: "100"
    pnpm_config_fetch_retry_mintimeout: "100"
