#include "common/capabilities.h"

#include <errno.h>
#include <sys/capability.h>

/* It does not go by cap_max_bits, which comes out too low if one of libcap's own calls has failed.
 */
int capabilities_empty_bounds(void)
{
    cap_value_t capability = 0;
    while (cap_drop_bound(capability) == 0)
        capability++;
    /* That is the answer to the first number which the kernel does not have. */
    return errno == EINVAL && capability > CAP_AUDIT_READ ? 0 : -1;
}

int capabilities_drop(void)
{
    cap_t none = cap_init();
    int result = none ? cap_set_proc(none) : -1;
    int code = errno;
    (void)cap_free(none);
    errno = code;
    return result;
}
