#include "launcher/engine/modules.h"

#include "launcher/backend/backends.h"
#include "launcher/modules/agent/agent.h"
#include "launcher/modules/ask/ask.h"
#include "launcher/modules/audit/audit.h"
#include "launcher/modules/blocks/blocks.h"
#include "launcher/modules/caches/caches.h"
#include "launcher/modules/devices/devices.h"
#include "launcher/modules/egress/egress.h"
#include "launcher/modules/environment/environment.h"
#include "launcher/modules/filesystem/filesystem.h"
#include "launcher/modules/git/git.h"
#include "launcher/modules/hints/hints.h"
#include "launcher/modules/home/home.h"
#include "launcher/modules/late_reads/late_reads.h"
#include "launcher/modules/limits/limits.h"
#include "launcher/modules/publish/publish.h"
#include "launcher/modules/rules/rules.h"
#include "launcher/modules/secrets/secrets.h"
#include "launcher/modules/settings/settings.h"
#include "launcher/modules/snapshot/snapshot.h"
#include "launcher/modules/staging/staging.h"
#include "launcher/modules/toolchain/toolchain.h"
#include "launcher/modules/tools/tools.h"
#include "launcher/modules/tripwire/tripwire.h"
#include "launcher/modules/tty/tty.h"
#include "launcher/modules/undo/undo.h"
#include "launcher/modules/writes/writes.h"

/* The order matters where a comment says so. `finish` and `release` go from the bottom up. */
const struct module *const modules[] = {
    &tripwire_module,    /* first, as containment must not wait for the record to be written */
    &audit_module,       /* its last line needs the usage that `limits` collects on release */
    &limits_module,      /* its cgroups can be removed only once the other helpers have ended */
    &undo_module,        /* it lists the run's journal once that has been closed */
    &filesystem_module,  /* the rest of the view builds on its bind mounts */
    &environment_module, /* before `home`, which changes HOME */
    &secrets_module,     /* its scan finds the repositories for `git` */
    &toolchain_module,   /* after `secrets`, as it fills in some of the masks */
    &snapshot_module,    /* its store starts before the proxy, and ends after it */
    &egress_module,
    &settings_module, /* it goes by the masks, and by whether the proxy has a CA */
    &ask_module,
    &late_reads_module,
    &tools_module,
    &rules_module,
    &staging_module,
    &git_module, /* it plans for all the masks */
    &writes_module,
    &publish_module,
    &devices_module,
    &agent_module, /* before `home`, which it asks for */
    &home_module,
    &caches_module, /* after `home`, in which it keeps what is added to them */
    &tty_module,
    &blocks_module, /* after all that refuse, and after the other listeners are in the spec */
    &hints_module,  /* last, as it needs the final exit status */
    NULL,
};

const struct backend *const backends[] = {&namespace_backend, &landlock_backend, NULL};

const struct backend *backend_for(const struct host *host)
{
    const struct backend *const *backend = backends;
    while (backend[1] && !(*backend)->available(host))
        backend++;
    return *backend;
}
