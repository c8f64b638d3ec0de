#!/bin/sh
# Prints a line for each run that settles or is amended: its id, revision, status and counts.
#
#     ROWLEDGER_URL=http://127.0.0.1:8000 ROWLEDGER_TOKEN=rl_... sh poll_settled_runs.sh [--once]
#
# It needs curl and jq. Its place in the journal is kept in the file `cursor`, so it misses nothing while stopped.
set -eu

cursor=${CURSOR_FILE:-cursor}
wait=30
[ "${1:-}" = --once ] && wait=0

get() {
    # The token goes by standard input, where other users of the machine cannot see it.
    echo "Authorization: Bearer $ROWLEDGER_TOKEN" |
        curl --silent --show-error --header @- --retry 5 --retry-connrefused \
            "$ROWLEDGER_URL/orgs/${ROWLEDGER_ORG:-default}/$1"
}

# Passes a document on, and stops at a problem.
checked='if .code then "\(.code): \(.detail)\n" | halt_error(1) else . end'

while true; do
    page=$(get "journal?after=$(cat "$cursor" 2>/dev/null || echo 0)&wait=$wait" | jq -e "$checked")

    for run in $(printf %s "$page" | jq -r '.entries[] | select(.revision) | "\(.run_id)?revision=\(.revision)"'); do
        document=$(get "runs/$run")
        # A run may have been removed since it settled.
        printf %s "$document" |
            jq -c "select(.code != \"RUN_NOT_FOUND\") | $checked | {id, revision, status, rows: .counts.by_result}"
    done

    # Only now, so that a crash repeats a run rather than losing it.
    printf %s "$page" | jq .next >"$cursor.new"
    mv "$cursor.new" "$cursor"
    [ "$wait" = 0 ] && [ "$(printf %s "$page" | jq .more)" = false ] && break
done
