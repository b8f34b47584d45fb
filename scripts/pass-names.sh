#!/usr/bin/env bash
# Writes src/toolchain/pass-names.tsv from the installed opt-N.
#
# The middle end logs a pass by its C++ class (`InstCombinePass`), and `-passes=` takes another
# name (`instcombine`). No tool prints the two side by side, so this script asks for each name
# and reads the title that opt logs for it. The columns are title, name, and the first version for
# which the row holds; a title has a further row only where a later version renames it.
#
# usage: scripts/pass-names.sh [VERSION...]      oldest first
set -euo pipefail
export LC_ALL=C LLVM_DISABLE_SYMBOLIZATION=1
ulimit -c 0

versions=("$@")
[ $# -gt 0 ] || versions=(14 15 16 19 22)
table=$(realpath "$(dirname "$0")/../src/toolchain")/pass-names.tsv
triples=(amdgcn-- r600-- nvptx64-- riscv32--)
pipelines=$(printf 'default<%s>,' O0 O1 O2 O3 Os Oz)internalize

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# A loop that no pass can delete, so that passes of every level have something to run on.
cat >loop.ll <<'IR'
declare i1 @more(i32)
define void @f() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add i32 %i, 1
  %again = call i1 @more(i32 %i)
  br i1 %again, label %loop, label %done
done:
  ret void
}
IR

# Runs opt on the loop: TRIPLE PIPELINE [OPTION...]
run() {
    "opt-$version" loop.ll -disable-output -disable-verify -mtriple="$1" -passes="$2" "${@:3}"
}

# The titles in a log, in order.
titles() { sed -nE 's/^ *(Running|Skipping) pass: (.*) on .*/\2/p'; }

# The words of a printed pipeline, each with and without its parameters.
words() { tr ',()' '\n' | sed -E 'p; s/<[^<>]*>$//'; }

# Prints "title, name" for each name of one level: LEVEL NAME...
# All run in one opt, each after a no-op pass that marks its place in the log. A bisect limit of 0
# skips those that can be skipped; if one of the others fails, the list is halved.
probe() {
    local level=$1 pipeline
    shift
    pipeline=$(printf "no-op-$level,%s," "$@")
    pipeline=${pipeline%,}
    case $level in
        cgscc | function) pipeline="$level($pipeline)" ;;
        loop) pipeline="function(loop-mssa($pipeline))" ;;
    esac
    if { run amdgcn-- "$pipeline" -debug-pass-manager -opt-bisect-limit=0; } >log 2>&1 &&
        titles <log | awk 'marked { print } { marked = tolower($0) == marker }' \
            marker="noop${level}pass" | head -n $# >found &&
        [ "$(wc -l <found)" -eq $# ]; then
        printf '%s\n' "$@" | paste found -
        { run amdgcn-- "$pipeline" -print-pipeline-passes 2>/dev/null || true; } | words >>printed
    elif [ $# -gt 1 ]; then
        probe "$level" "${@:1:$#/2}"
        probe "$level" "${@:$#/2+1}"
    fi
}

# The names of one level in `opt -print-passes`, less pipelines, managers and those that use files.
listed() {
    "opt-$version" -print-passes | awk -v level="$1" '
        /^[^ ]/ { section = tolower($0); sub(/^loopnest/, "loop", section); next }
        index(section, level " ") != 1 || section ~ /alias/ || $1 ~ /^(no-op|extra-)/ { next }
        section ~ /analyses/ { print "require<" $1 ">"; print "invalidate<" $1 ">"; next }
        $1 ~ /<O[01];O[12];.*Oz/ || $1 ~ /profile$|-use|function-import|^trigger-|^view-|^dot-/ { next }
        section ~ /params/ { match($1, /^(print<[^>]*>|[^<]*)/); $1 = substr($1, 1, RLENGTH) }
        { print $1 }' | sort -u
}

# `-print-passes` omits the targets' own passes. Their names show in the default pipelines, or
# (where an older opt prints the class there) among the legacy passes in its help.
probe_targets() {
    local triple prefix name title
    for triple in "${triples[@]}"; do
        case $triple in
            amdgcn*) prefix='amdgpu' ;;
            r600*) prefix='r600' ;;
            nvptx*) prefix='nvptx|nvvm|generic-to-nvvm' ;;
            riscv*) prefix='riscv' ;;
        esac
        { run "$triple" "$pipelines" -print-pipeline-passes 2>/dev/null || true; } | words >default
        cut -f 2 rows >known
        for name in $({
            grep -E '^[a-z][a-z0-9-]*$' default | grep -vxE 'function|cgscc|loop|loop-mssa'
            "opt-$version" --help-hidden | sed -nE "s/^ {4,}--(($prefix)[a-z0-9-]*) .*/\1/p"
        } | sort -u | grep -vxFf known); do
            title=$({ run "$triple" "$name" -debug-pass-manager -opt-bisect-limit=0 2>&1 || true; } |
                titles | awk '!/^(LoopSimplify|LCSSA)Pass$/ && !seen++')
            [ -z "$title" ] || printf '%s\t%s\n' "$title" "$name" >>rows
        done
        cat default >>printed
    done
}

for version in "${versions[@]}"; do
    command -v "opt-$version" >/dev/null || {
        echo "opt-$version is not installed: run scripts/setup.sh --tests" >&2
        exit 1
    }
    # A wrapper prints as what it wraps, or parses only with a pipeline inside.
    printf '%s\t%s\n' ModuleInlinerWrapperPass inliner-wrapper DevirtSCCRepeatedPass devirt >rows
    [ "$version" -lt 15 ] || printf '%s\t%s\n' CoroConditionalWrapper coro-cond >>rows
    printf '%s\t%s\n' NoOpModulePass no-op-module NoOpCGSCCPass no-op-cgscc \
        NoOpFunctionPass no-op-function NoOpLoopPass no-op-loop >>rows
    cut -f 2 rows >printed
    for level in module cgscc function loop; do
        mapfile -t names < <(listed $level)
        probe $level "${names[@]}" >>rows
    done
    probe_targets
    # Of several names for one class, keep the one that opt itself prints.
    awk -F '\t' -v OFS='\t' -v version="$version" '
        NR == FNR { printed[$0]; next }
        !($1 in name) || (!(name[$1] in printed) && $2 in printed) { name[$1] = $2 }
        END { for (title in name) print title, name[title], version }' printed rows >>all

    for triple in "${triples[@]}"; do
        run "$triple" "$pipelines" -debug-pass-manager 2>&1 | titles
    done | sort -u | { grep -vxFf <(cut -f 1 rows) || true; } >missing
    if [ -s missing ]; then
        echo "opt-$version logs titles that no name was found for:" >&2
        cat missing >&2
        exit 1
    fi
done

sort -t $'\t' -k1,1 -k3,3n all | awk -F '\t' '$1 != title || $2 != name; { title = $1; name = $2 }' >"$table"
echo "$(wc -l <"$table") rows in $table"
