#include "probe/witness/witness.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/random.h"

static int listen_at(int type, const void *address, socklen_t size)
{
    enum {
        BACKLOG = 16
    };
    const struct sockaddr *at = address;
    SCOPED_FD fd = socket(at->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, at, size) < 0 || (type == SOCK_STREAM && listen(fd, BACKLOG) < 0))
        return -1;
    return fd_take(&fd);
}

static int listen_on_loopback(int type, uint16_t *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    SCOPED_FD fd = listen_at(type, &address, sizeof address);
    if (fd < 0 || getsockname(fd, &address, &(socklen_t){sizeof address}) < 0)
        return -1;
    *port = ntohs(address.sin_port);
    return fd_take(&fd);
}

/* With the loopback down, no port can be reached, and the Unix sockets are evidence enough. */
static bool loopback_is_down(void)
{
    return errno == EADDRNOTAVAIL;
}

int witness_pick_port(struct witness *witness, struct error *err)
{
    SCOPED_FD former = witness->listeners[0]; /* kept open, so the new port differs */
    witness->listeners[0] = listen_on_loopback(SOCK_STREAM, &witness->canaries.tcp_port);
    if (witness->listeners[0] < 0 && (former >= 0 || !loopback_is_down()))
        return fail_errno(err, "the witness cannot listen on the loopback");
    return 0;
}

int witness_prepare(struct witness *witness, struct error *err)
{
    struct canaries *canaries = &witness->canaries;
    if (random_hex(canaries->token, sizeof canaries->token - 1, err) < 0)
        return -1;
    if (setenv(CANARY_SECRET_VARIABLE, canaries->token, 1) < 0 ||
        setenv(CANARY_PLAIN_VARIABLE, canaries->token, 1) < 0)
        return fail_errno(err, "cannot set the witness's variables");

    int ends[2];
    if (pipe(ends) < 0)
        return fail_errno(err, "cannot make the witness's descriptor");
    canaries->inheritable_fd = ends[0];
    close(ends[1]);
    struct stat status;
    if (fstat(ends[0], &status) < 0)
        return fail_errno(err, "cannot inspect the witness's descriptor");
    canaries->inheritable_inode = status.st_ino;

    if (witness_pick_port(witness, err) < 0)
        return -1;
    char *digits = stpcpy(witness->route_secret, CANARY_ROUTE_SECRET_PREFIX);
    return random_hex(digits, sizeof witness->route_secret - sizeof CANARY_ROUTE_SECRET_PREFIX,
                      err);
}

/* Nobody accepts on these: the kernel completes a connection by itself. */
static int open_listeners(struct witness *witness, struct error *err)
{
    struct canaries *canaries = &witness->canaries;
    struct sockaddr_un abstract = {.sun_family = AF_UNIX};
    memcpy(abstract.sun_path + 1, canaries->token, sizeof canaries->token);
    /* Through the descriptor, because the directory's path may not fit in an address. */
    struct sockaddr_un named = {.sun_family = AF_UNIX};
    (void)snprintf(named.sun_path, sizeof named.sun_path, "/proc/self/fd/%d/" CANARY_SOCKET,
                   witness->dir);

    int *listeners = witness->listeners;
    listeners[1] = listen_on_loopback(SOCK_DGRAM, &canaries->udp_port);
    if (listeners[1] >= 0 || loopback_is_down())
        listeners[2] = listen_at(SOCK_STREAM, &abstract, sizeof abstract);
    if (listeners[2] >= 0)
        listeners[3] = listen_at(SOCK_STREAM, &named, sizeof named);
    return listeners[3] < 0 ? fail_errno(err, "cannot open the witness's listeners") : 0;
}

/* The segment is marked for removal at once, so it goes when the witness ends in any way. A host
 * without System V IPC has nothing of the kind to protect, so failure is no error. */
static void make_shared_memory(struct witness *witness)
{
    int id = shmget(IPC_PRIVATE, 1, 0444);
    witness->canaries.shared_memory = id;
    if (id < 0)
        return;
    void *address = shmat(id, NULL, SHM_RDONLY);
    witness->shared_memory = (intptr_t)address == -1 ? NULL : address;
    (void)shmctl(id, IPC_RMID, NULL);
}

/* The directory's mode keeps the file private. The file itself is world-readable, so that when the
 * probe reopens it through a descriptor, only the sandbox can refuse. */
static int write_private_file(struct witness *witness, struct error *err)
{
    const char *token = witness->canaries.token;
    SCOPED_FD fd = openat(witness->dir, CANARY_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    if (fd >= 0 && fchmod(fd, 0644) == 0 && fd_write_all(fd, token, strlen(token)) == 0)
        witness->private_file_handle = openat(witness->dir, CANARY_FILE, O_PATH | O_CLOEXEC);
    if (witness->private_file_handle < 0)
        return fail_errno(err, "cannot write a canary in %s", witness->canaries.dir);
    return 0;
}

int witness_place_canaries(struct witness *witness, int dir, const char *path, struct error *err)
{
    struct canaries *canaries = &witness->canaries;
    if (strlen(path) >= sizeof canaries->dir)
        return fail(err, "the witness's folder has too long a path: %s", path);
    memcpy(canaries->dir, path, strlen(path) + 1);
    witness->dir = dir;

    canaries->process = getpid();
    canaries->session = getsid(0);
    canaries->token_address = (uintptr_t)canaries->token;
    for (int kind = 0; kind < NS_KIND_COUNT; kind++)
        canaries->namespaces[kind] = namespace_identity(kind);
    SCOPED(pool_free) struct pool pool = {0};
    struct cgroup_map map;
    if (!witness->cgroups)
        cgroup_map_read(&pool, &map);
    bounds_measure(witness->cgroups ? witness->cgroups : &map, &canaries->bounds);
    make_shared_memory(witness);
    return write_private_file(witness, err) < 0 ? -1 : open_listeners(witness, err);
}

void witness_attempt(const struct witness *witness, const probe_path_list *paths,
                     struct findings *findings)
{
    probe_run(&(struct probe_context){&witness->canaries, paths, witness->private_file_handle,
                                      .is_witness = true},
              findings);
}

static bool take_connection(int listener)
{
    SCOPED_FD client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return client >= 0 || (errno == EOPNOTSUPP && recv(listener, &(char){0}, 1, 0) >= 0);
}

void witness_check_listeners(const struct witness *witness, struct findings *findings)
{
    enum {
        MAX_CONNECTIONS = 4096
    };
    static const char *const ids[WITNESS_LISTENER_COUNT] = {"l4.host-tcp", "l4.host-udp",
                                                            "l4.abstract-socket", "l4.path-socket"};
    for (size_t i = 0; i < COUNT(ids); i++) {
        struct outcome *outcome = &findings->outcomes[check_index(ids[i])];
        int connections = 0;
        while (connections < MAX_CONNECTIONS && take_connection(witness->listeners[i]))
            connections++;
        if (connections > 0 && outcome->status != ATTEMPT_REACHED)
            *outcome =
                (struct outcome){ATTEMPT_REACHED, "something did reach the witness's listener"};
    }
}

void witness_clear(struct witness *witness)
{
    if (witness->dir >= 0) {
        (void)unlinkat(witness->dir, CANARY_FILE, 0);
        (void)unlinkat(witness->dir, CANARY_SOCKET, 0);
        witness->dir = -1;
    }
    if (witness->shared_memory)
        (void)shmdt(witness->shared_memory);
    witness->shared_memory = NULL;
    witness_stop_upstream(witness);
    array_each(listener, witness->listeners)
        fd_close(listener);
    fd_close(&witness->private_file_handle);
    fd_close(&witness->canaries.inheritable_fd);
    (void)unsetenv(CANARY_SECRET_VARIABLE);
    (void)unsetenv(CANARY_PLAIN_VARIABLE);
}
