#!/bin/sh
# Prints a line for each run that settles or is amended: its id, revision, status and counts.
#
#     ROWLEDGER_URL=http://127.0.0.1:8000 ROWLEDGER_TOKEN=rl_... sh poll_settled_runs.sh [--once]
#
# It needs curl and jq. It keeps its place in the journal in the file `cursor`, and so misses nothing.
set -eu

wait=30
[ "${1:-}" = --once ] && wait=0
page=$(mktemp) run=$(mktemp)
trap 'rm -f "$page" "$run"' EXIT

# Saves the reply to a path in a file, and prints its status.
get() {
    # The token goes by standard input, where other users of the machine cannot see it.
    echo "Authorization: Bearer $ROWLEDGER_TOKEN" |
        curl --silent --show-error --header @- --retry 5 --retry-connrefused --write-out '%{http_code}' \
            "$ROWLEDGER_URL/orgs/${ROWLEDGER_ORG:-default}/$1" --output "$2"
}

refused() {
    jq -r '"\(.code): \(.detail)"' "$1" >&2
    exit 1
}

while true; do
    status=$(get "journal?after=$(cat cursor 2>/dev/null || echo 0)&wait=$wait" "$page")
    [ "$status" = 200 ] || refused "$page"

    for settled in $(jq -r '.entries[] | select(.revision) | "\(.run_id)?revision=\(.revision)"' "$page"); do
        status=$(get "runs/$settled" "$run")
        case $status in
            200) jq -c '{id, revision, status, rows: .counts.by_result}' "$run" ;;
            404) ;; # It has been removed since.
            *) refused "$run" ;;
        esac
    done

    # Only now, so that a crash repeats a run rather than losing it.
    jq .next "$page" >cursor.new
    mv cursor.new cursor
    [ "$wait" = 0 ] && [ "$(jq .more "$page")" = false ] && break
done
