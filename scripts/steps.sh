# shellcheck shell=bash
# The steps of .ci/run, each with a log in the directory $logs. Source scripts/jobs.sh first.

SKIPPED=77

# step NAME COMMAND...
step() {
    local name=$1 log=${logs:?}/$1.log start=$SECONDS status=0 output copier
    shift
    # Not a pipeline, which would wait for any daemon that the command has left with its output.
    exec {output}> >(tee "$log")
    copier=$!
    "$@" >&"$output" 2>&1 {output}>&- || status=$?
    exec {output}>&-
    timeout 2 tail --pid="$copier" -s 0.1 -f /dev/null || true
    case $status in
    0) echo "== $name: $((SECONDS - start)) s, $SECONDS s in all" ;;
    "$SKIPPED") echo "== $name: skipped, for the reason above" ;;
    *)
        echo "== $name: failed with status $status; its log is $log" >&2
        return "$status"
        ;;
    esac
    finish_ended_jobs
}

# in_background NAME FUNCTION: runs a function of steps in the time that the others leave idle.
in_background() {
    start_job "$1" "$logs/$1.log" at_low_priority "$2"
}

at_low_priority() {
    # shellcheck disable=SC2034 # The parent's jobs are not this shell's to wait for.
    job_pids=()
    renice -n 19 -p "$BASHPID" >/dev/null
    "$@"
}
