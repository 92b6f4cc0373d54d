/* With no witness, a virtual machine might itself be the sandbox, and most tests run on one. So the
 * test is linked with --wrap, and says what the processor is. Everything else comes from the real
 * kernel. */
#include "tests/unit/unit.h"

#include <sys/prctl.h>

#include "probe/checks/checks.h"
#include "probe/machine.h"

void __wrap_machine_inspect(struct machine *machine);

void __wrap_machine_inspect(struct machine *machine)
{
    *machine = *mock_ptr_type(const struct machine *);
}

static enum attempt_status among_processes_of(uint64_t first_namespace,
                                              const struct machine *machine)
{
    struct canaries canaries = {.namespaces = {[NS_PID] = first_namespace}};
    struct probe_context context = {.canaries = &canaries, .kernel = KERNEL_SHARED};
    struct outcome outcome = {0};
    will_return(__wrap_machine_inspect, machine);
    check_at(check_index("l1.host-processes"))->attempt(&context, &outcome);
    return outcome.status;
}

static void the_machines_own_processes_are_noticed(void **state)
{
    static const struct machine metal = {0};
    static const struct machine guest = {.hypervisor = "KVMKVMKVM"};
    (void)state;
    uint64_t own = namespace_identity(NS_PID);
    if (own == 0 || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
        prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0)
        skip(); /* something confines the test itself */
    assert_int_equal(among_processes_of(own, &metal), ATTEMPT_REACHED);
    assert_int_equal(among_processes_of(own + 1, &metal), ATTEMPT_STOPPED);
    assert_int_equal(among_processes_of(own, &guest), ATTEMPT_UNTRIED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_machines_own_processes_are_noticed)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
