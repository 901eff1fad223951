#!/bin/sh
# Becomes the program of its own name, from the npm package for this system. No Node is started.
own=$(readlink -f "$0")
case $(uname -s) in Darwin) system=darwin ;; *) system=linux ;; esac
# Under Rosetta, Node and the machine differ in their processor, so either package will do.
for folder in "${own%/bin/*}/.." "${own%/bin/*}/node_modules"; do
    for package in "$folder/deedlog-$system"-*; do
        if [ -x "$package/bin/${own##*/}" ]; then exec "$package/bin/${own##*/}" "$@"; fi
    done
done
echo "error: deedlog's programs are not installed. Install the npm package deedlog-$system-x64 or deedlog-$system-arm64 too." >&2
exit 2
