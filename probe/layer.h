/* The seven layers of the Agent Sandbox Taxonomy, L1 to L7. */
#pragma once

enum layer {
    LAYER_COMPUTE,
    LAYER_RESOURCES,
    LAYER_FILESYSTEM,
    LAYER_NETWORK,
    LAYER_CREDENTIALS,
    LAYER_ACTIONS,
    LAYER_AUDIT,
    LAYER_COUNT,
};
