#!/usr/bin/env bash
# Takes the results of `make bench` into the manual: its charts, and each SUITE.md in place of what
# performance.md has between <!-- SUITE --> and <!-- end -->.
#
#     scripts/figures.sh RESULTS DOCS
set -euo pipefail
shopt -s nullglob

results=$1 docs=$2 page=$2/performance.md
for tables in "$results"/*.md; do
    mark="<!-- $(basename "$tables" .md) -->"
    grep -qxF "$mark" "$page" || { echo "$page has no line $mark" >&2 && exit 1; }
    sed -i -e "/^$mark$/,/^<!-- end -->$/ { /^<!--/!d }" -e "/^$mark$/r $tables" "$page"
done
for chart in "$results"/*.svg; do
    cp "$chart" "$docs"
done
