# shellcheck shell=bash
# Background jobs that do not outlive their script. Source this, and call stop_jobs on EXIT.

declare -A job_pids=() job_logs=()
package_lock=$(realpath "$(dirname "${BASH_SOURCE[0]}")/packages.sh")

# start_job NAME LOG COMMAND...
start_job() {
    local name=$1 log=$2
    shift 2
    set -m # Gives the job a process group of its own.
    (
        # Whatever the job leaves in its group ends with it.
        trap 'trap "" TERM; kill -TERM -- "-$BASHPID"' EXIT
        "$@"
    ) </dev/null >"$log" 2>&1 &
    set +m
    job_pids[$name]=$! job_logs[$name]=$log
}

# This asks the shell, since the id of a job that has ended may by now be another process's.
is_running() {
    [[ $'\n'$(jobs -rp; jobs -sp)$'\n' == *$'\n'"${job_pids[$1]}"$'\n'* ]]
}

# Waits for the job NAME, prints its log without ninja's progress lines, and returns its status.
finish_job() {
    local status=0
    [ -n "${job_pids[$1]-}" ] || return 0
    wait "${job_pids[$1]}" || status=$?
    unset "job_pids[$1]"
    grep -av '^\[[0-9/]*\] ' "${job_logs[$1]}" || true
    [ "$status" = 0 ] || echo "The background job '$1' failed; its log is ${job_logs[$1]}" >&2
    return "$status"
}

# Reports the jobs that have already ended, so that a failure does not wait for the other steps.
finish_ended_jobs() {
    local name
    for name in "${!job_pids[@]}"; do
        is_running "$name" || finish_job "$name" || return
    done
}

stop_jobs() {
    local name lock
    [ ${#job_pids[@]} -gt 0 ] || return 0
    # A killed dpkg needs repair by hand, so let an installation finish. The lock is released at
    # once, since a job that is itself stopping jobs takes it too.
    exec {lock}<"$package_lock"
    flock -w 300 "$lock" || true
    exec {lock}<&-
    for name in "${!job_pids[@]}"; do
        if is_running "$name"; then
            end_process_tree "${job_pids[$name]}"
            echo "Stopped the background job '$name'" >&2
        fi
        echo "The log of the background job '$name' is ${job_logs[$name]}" >&2
    done
    job_pids=()
}

list_descendants() {
    local children child
    read -ra children <<<"$(cat /proc/"$1"/task/*/children 2>/dev/null)"
    for child in "${children[@]}"; do
        echo "$child"
        list_descendants "$child"
    done
}

# Ends the process group that PID leads, and those of PID's descendants that have left the group.
# They get five seconds to clean up.
end_process_tree() {
    local targets tick
    mapfile -t targets < <(list_descendants "$1")
    targets+=("-$1")
    kill -TERM -- "${targets[@]}" 2>/dev/null || true
    for ((tick = 0; tick < 50; tick++)); do
        # Bash's kill succeeds if any of them is left.
        kill -0 -- "${targets[@]}" 2>/dev/null || return 0
        sleep 0.1
    done
    kill -KILL -- "${targets[@]}" 2>/dev/null || true
}
