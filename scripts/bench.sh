#!/usr/bin/env bash
# Times phiscope beside the stock tools, and prints rows for docs/benchmarks.md.
#
# usage: scripts/bench.sh                          every table, on Debian's darktable and hashcat kernels
#        scripts/bench.sh JOB,... FILE [OPTION...] on any file; the jobs are trace, cfg, diff,
#                                                  triage, bisect, reduce, source, commands and views
# The peers are Debian's llvm-N, graphviz, cvise and oclgrind.
set -euo pipefail
manifest=$(realpath "$(dirname "$0")/../Cargo.toml")
bench() { cargo bench -q --manifest-path "$manifest" --bench peers -- "$1" "$(realpath "$2")" "${@:3}"; }
if [ $# -gt 0 ]; then
    bench "$@"
    exit
fi

packages=${XDG_CACHE_HOME:-$HOME/.cache}/phiscope/kernels
if [ ! -d "$packages/usr" ]; then
    mkdir -p "$packages"
    (cd "$packages" && apt-get download darktable hashcat-data && for deb in *.deb; do dpkg -x "$deb" . && rm "$deb"; done)
fi
darktable=$packages/usr/share/darktable/kernels
hashcat=$packages/usr/share/hashcat/OpenCL
darktable() { bench "$1" "$darktable/$2" "${@:3}" --options="-w -cl-fast-relaxed-math -DAMD=1 -I $darktable"; }
hashcat() {
    bench "$1" "$hashcat/$2" "${@:3}" --options="-w -cl-std=CL1.2 -I $hashcat -DKERNEL_STATIC -DINCLUDE_PATH=$hashcat
        -DXM2S(x)=#x -DM2S(x)=XM2S(x) -DLOCAL_MEM_TYPE=1 -DVENDOR_ID=16 -DDEVICE_TYPE=4 -DVECT_SIZE=1 -DDGST_R0=0
        -DDGST_R1=1 -DDGST_R2=2 -DDGST_R3=3 -DDGST_ELEM=4 -DKERN_TYPE=0 -DATTACK_EXEC=11 -DATTACK_KERN=3 -DFIXED_LOCAL_SIZE=8"
}

echo '| job | kernel, LLVM, cpu | phiscope | peer | ratio | |'
echo '| --- | --- | --- | --- | --- | --- |'
bench trace,commands,views "$(dirname "$manifest")/samples/saxpy.cl" --llvm 22 --cpu gfx900
darktable trace basic.cl --llvm 19 --cpu gfx900
hashcat trace m00000_a3-pure.cl --llvm 22 --cpu gfx1030
darktable diff basic.cl --llvm 19,22
darktable triage,bisect,reduce,source basic.cl --llvm 22 --cpu cayman
darktable bisect demosaic_markesteijn.cl --llvm 22 --cpu cayman
darktable bisect demosaic_vng.cl --llvm 22 --cpu cayman
hashcat triage,bisect,reduce,source m00000_a3-pure.cl --llvm 22 --cpu cayman
hashcat triage,reduce m03200-pure.cl --llvm 22 --cpu redwood
hashcat reduce m00100_a0-optimized.cl --llvm 22 --cpu cayman
hashcat reduce m00500-pure.cl --llvm 22 --cpu cayman
darktable reduce bilateral.cl --llvm 22 --cpu cayman
darktable reduce bilateral.cl --llvm 14 --cpu tahiti --llvm-arg=-global-isel
darktable reduce demosaic_ppg.cl --llvm 14 --cpu tahiti --llvm-arg=-global-isel
for other in run passlog; do
    echo
    cargo bench -q --manifest-path "$manifest" --bench $other
done
