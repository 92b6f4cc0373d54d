/* The data in policies/ and profiles/, compiled in by scripts/embed.py.
 * Each [section] of a .list file is a NULL-terminated array of its lines. */
#pragma once

#include "common/base.h"

#define policy_each(line, policy) for (const char *const *line = policy; *(line); (line)++)

/* policies/paths.list */
extern const char *const policy_system_paths[];
extern const char *const policy_devices[];
extern const char *const policy_host_sockets[];
extern const char *const policy_home_clutter[];
extern const char *const policy_optional_writes[];

/* policies/toolchains.list */
extern const char *const policy_toolchains[];
extern const char *const policy_version_files[];
extern const char *const policy_version_variables[];
extern const char *const policy_moved_toolchains[];
extern const char *const policy_installations[];
extern const char *const policy_prefix_parts[];
extern const char *const policy_toolchain_stores[];
extern const char *const policy_personal_folders[];

/* policies/caches.list */
extern const char *const policy_caches[];

/* policies/secrets.list */
extern const char *const policy_secret_variables[];
extern const char *const policy_secret_values[];
extern const char *const policy_credential_paths[];
extern const char *const policy_signs_of_a_home[];
extern const char *const policy_harmless_files[];
extern const char *const policy_agent_sockets[];
extern const char *const policy_searched_system_paths[];
extern const char *const policy_public_files[];
extern const char *const policy_secret_files[];
extern const char *const policy_key_files[];
extern const char *const policy_login_files[];
extern const char *const policy_login_lines[];
extern const char *const policy_settings_files[];
extern const char *const policy_token_shapes[];
extern const char *const policy_secret_keys[];
extern const char *const policy_placeholders[];
extern const char *const policy_plain_passwords[];
extern const char *const policy_test_directories[];
extern const char *const policy_test_key_stores[];
extern const char *const policy_certificate_files[];
extern const char *const policy_dependencies[];
extern const char *const policy_installed_software[];
extern const char *const policy_dotenv_files[];
extern const char *const policy_dotenv_secret_keys[];
extern const char *const policy_dotenv_port_keys[];
extern const char *const policy_dotenv_number_keys[];
extern const char *const policy_dotenv_words[];
extern const char *const policy_dotenv_loopback_hosts[];
extern const char *const policy_dotenv_omitted_keys[];

/* policies/environment.list */
extern const char *const policy_passed_variables[];
extern const char *const policy_host_only_variables[];

/* policies/settings.list */
extern const char *const policy_carried_files[];
extern const char *const policy_mirror_keys[];
extern const char *const policy_plain_keys[];
extern const char *const policy_certificate_keys[];
extern const char *const policy_mirror_variables[];
extern const char *const policy_plain_variables[];
extern const char *const policy_certificate_variables[];
extern const char *const policy_program_variables[];
extern const char *const policy_terminal_programs[];

/* policies/git.list */
extern const char *const policy_git_inert_keys[];
extern const char *const policy_git_kept_keys[];
extern const char *const policy_git_program_keys[];
extern const char *const policy_git_executable_keys[];
extern const char *const policy_git_directory_keys[];
extern const char *const policy_git_variables[];
extern const char *const policy_git_command_prefixes[];
extern const char *const policy_git_shells[];
extern const char *const policy_git_interpreters[];
extern const char *const policy_git_secret_keys[];
extern const char *const policy_git_personal_keys[];
extern const char *const policy_git_certificate_keys[];
extern const char *const policy_git_filter_arguments[];

/* policies/commands.list */
extern const char *const policy_refused_commands[];

/* policies/protected.list */
extern const char *const policy_protected_ci[];
extern const char *const policy_protected_instructions[];
extern const char *const policy_protected_editor[];
extern const char *const policy_protected_agent[];
extern const char *const policy_protected_shell[];
extern const char *const policy_protected_hooks[];
extern const char *const policy_unprotected_dirs[];
extern const char *const policy_checkout_dirs[];

/* A directory of files, by name without the suffix. The last entry's name is NULL. */
struct embedded_file {
    const char *name;
    const char *text;
};

extern const struct embedded_file builtin_profiles[];
/* policies/credentials/: each is a list of routes, the first of them named as the file is. */
extern const struct embedded_file credential_presets[];
