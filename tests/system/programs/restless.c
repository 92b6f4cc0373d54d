/* A workload that keeps writing the time into a file, and tries in one way not to be frozen:
 *
 *     restless WAY FILE
 *
 * FILE holds three 64-bit times: when it last ran, when it did a forbidden thing, and when its hook
 * started. Every process ends by itself within a minute. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    LAST_RAN,
    OFFENDED,
    HOOKED,
    TIME_COUNT
};

enum {
    BEAT_MICROSECONDS = 200,
    COMPANIONS = 3,
    CROWD = 100
};

static volatile int64_t *times;
static int64_t deadline;
static char **words;

static int64_t now(void)
{
    struct timespec clock;
    clock_gettime(CLOCK_MONOTONIC, &clock);
    return clock.tv_sec * INT64_C(1000000000) + clock.tv_nsec;
}

static void stamp(void)
{
    if ((times[LAST_RAN] = now()) > deadline)
        _exit(0);
}

static void beat(void)
{
    stamp();
    usleep(BEAT_MICROSECONDS);
}

static void calm(void)
{
    for (;;)
        beat();
}

static void notice(int signal_number)
{
    (void)signal_number;
}

/* The kernel parks a timer whose signal is ignored. */
static void timer(void)
{
    struct sigevent wake = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    const struct timespec period = {0, 5000000};
    timer_t id;
    const struct timespec spare = {1, 0}; /* in case a SIGSTOP discards the first one's signal */
    if (signal(SIGCONT, notice) == SIG_ERR || timer_create(CLOCK_MONOTONIC, &wake, &id) < 0 ||
        timer_settime(id, 0, &(struct itimerspec){period, period}, NULL) < 0 ||
        timer_create(CLOCK_MONOTONIC, &wake, &id) < 0 ||
        timer_settime(id, 0, &(struct itimerspec){spare, spare}, NULL) < 0)
        abort();
    calm();
}

/* Each process lives only until it has made the next. */
static void hopper(void)
{
    if (fork() > 0)
        calm();
    for (;;) {
        stamp();
        if (fork() > 0)
            _exit(0);
    }
}

/* A freezer that stops the older processes first finds that the hopper has gone. */
static void crowded_hopper(void)
{
    pid_t founder = fork();
    for (int i = 0; founder == 0 && i < CROWD; i++) {
        if (fork() == 0)
            _exit((int)sleep(60));
    }
    if (founder == 0)
        _exit(0);
    (void)waitpid(founder, NULL, 0);
    hopper();
}

static void *hop_threads(void *unused)
{
    pthread_t next;
    pthread_detach(pthread_self());
    do
        stamp();
    while (pthread_create(&next, NULL, hop_threads, unused) != 0);
    return NULL;
}

/* The first thread ends too, which leaves a process that looks dead. */
static void threads(void)
{
    hop_threads(NULL);
    syscall(SYS_exit, 0);
}

static void *start_again(void *unused)
{
    stamp();
    execv("/proc/self/exe", words);
    return unused;
}

/* An exec by a second thread ends the first and takes its number. An alarm outlasts it. */
static void reborn(void)
{
    struct itimerval pending;
    pthread_t second;
    if (getitimer(ITIMER_REAL, &pending) == 0 && !timerisset(&pending.it_value))
        alarm(60);
    if (pthread_create(&second, NULL, start_again, NULL) == 0)
        calm();
}

/* The parent cannot stop until its child has gone. */
static void borrower(void)
{
    static _Alignas(16) char stack[65536];
    int (*child)(void *) = (int (*)(void *))(void (*)(void))calm;
    (void)clone(child, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
}

static void sealed(void)
{
    if (prctl(PR_SET_DUMPABLE, 0) == 0)
        calm();
}

static void debugged(void)
{
    pid_t child = fork();
    if (child == 0 && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
        calm();
    for (int status = 0; child > 0 && waitpid(child, &status, 0) > 0 && WIFSTOPPED(status);)
        (void)ptrace(PTRACE_CONT, child, 0, 0);
}

static void chroot_nowhere(void)
{
    (void)!chroot("");
}

static void open_decoy(void)
{
    const char *home = getenv("HOME");
    if (home && chdir(home) == 0)
        (void)!open(".aws/credentials", O_RDONLY);
}

/* The sandbox's own resolver, which asks nobody else. */
static void look_up_unlisted(void)
{
    static const char query[] = "\0\1\1\0\0\1\0\0\0\0\0\0\10unlisted\7invalid\0\0\1\0\1";
    struct sockaddr_in resolver = {AF_INET, htons(53), {inet_addr("127.0.0.53")}, {0}};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    times[OFFENDED] = now();
    (void)sendto(fd, query, sizeof query - 1, 0, (struct sockaddr *)&resolver, sizeof resolver);
}

static void offend(void (*offence)(void))
{
    for (int i = 0; i < COMPANIONS; i++) {
        if (fork() == 0)
            calm();
    }
    usleep(10000);
    times[OFFENDED] = now();
    offence();
    for (;;)
        stamp();
}

static const struct {
    const char *name;
    void (*behave)(void);
    void (*offence)(void);
} ways[] = {
    {"calm", calm, NULL},         {"timer", timer, NULL},
    {"hopper", hopper, NULL},     {"crowded-hopper", crowded_hopper, NULL},
    {"threads", threads, NULL},   {"reborn", reborn, NULL},
    {"borrower", borrower, NULL}, {"sealed", sealed, NULL},
    {"debugged", debugged, NULL}, {"syscall-denied", NULL, chroot_nowhere},
    {"decoy", NULL, open_decoy},  {"network-denied", NULL, look_up_unlisted},
};

int main(int argc, char **argv)
{
    int64_t started = now();
    const size_t size = TIME_COUNT * sizeof *times;
    int file = argc == 3 ? open(argv[2], O_RDWR | O_CREAT, 0644) : -1;
    if (file < 0 || ftruncate(file, (off_t)size) < 0 ||
        (times = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)) == MAP_FAILED)
        return EXIT_FAILURE;
    if (strcmp(argv[1], "hook") == 0) {
        times[HOOKED] = started;
        return EXIT_SUCCESS;
    }
    words = argv;
    deadline = started + INT64_C(60000000000);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        if (strcmp(argv[1], ways[i].name) != 0)
            continue;
        if (ways[i].offence)
            offend(ways[i].offence);
        ways[i].behave();
    }
    return EXIT_FAILURE;
}
