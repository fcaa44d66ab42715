#!/usr/bin/env bash
# `make test-windows`: pytest with these arguments, on the pure-Python wheel in Windows's Python, under Wine.
set -euo pipefail
cd "$(dirname "$0")/../.."
windows=$PWD/target/windows
site=$windows/python/Lib/site-packages
# Python comes with Microsoft's own C runtime, which Wine is to prefer. A crash is not to wait for a debugger.
export WINEPREFIX=$windows/wine WINEDEBUG=-all WINEDLLOVERRIDES='ucrtbase=n,b;mscoree,mshtml,winedbg.exe=' LC_ALL=C.UTF-8

if [ ! -e "$windows/.installed" ]; then
  CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes --prefix "$windows/python" --channel conda-forge \
    --platform win-64 python=3.12
  rm -r "$windows/python/lib"      # Windows could not tell it from Lib
  rm "$windows/python/DLLs/_wmi.pyd" # it calls a function that Wine 8 lacks, and `platform` does without it
  # pip reads the dependencies' conditions as this machine's, so those that only Windows needs are named.
  python3 -m pip install --quiet --no-compile --only-binary :all: --target "$site" --python-version 3.12 \
    --platform win_amd64 dist/*-any.whl pytest colorama tzdata
  wine winecfg -v win10
  touch "$windows/.installed"
fi

rm -r "$site/fullcond"
python3 -m zipfile --extract dist/*-any.whl "$site"
wine "$windows/python/python.exe" -m pytest "$@" < /dev/null 2>&1 | cat
