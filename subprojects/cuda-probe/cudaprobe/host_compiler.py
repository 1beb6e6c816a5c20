"""Finding a host compiler that nvcc accepts, by compiling with it."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from . import flags, folders, nvcc, process, remedies, versions
from .gencode import Target
from .host import Host
from .problem import Cause, Problem
from .request import Request
from .toolkit import Toolkit
from .trail import Trail

_LAUNCHERS = ("ccache", "sccache", "distcc", "icecc")
# A standard header too: nvcc may accept a compiler's version and still fail on its library.
_KERNEL = "#include <string>\n__global__ void fill(int* out) { *out = 1; }\n"


def _candidates(toolkit: Toolkit, request: Request, host: Host) -> list[Path]:
    if request.nvcc_ccbin:
        return [request.nvcc_ccbin]
    names = [host.env[name] for name in ("NVCC_CCBIN", "CUDAHOSTCXX") if host.env.get(name)]
    names += [word for word in request.cxx if Path(word).stem not in _LAUNCHERS][:1]
    names += ["cl"] * host.windows
    found = [Path(path) for name in names if (path := shutil.which(name, path=host.env.get("PATH", "")))]
    if host.runs_here and not host.windows:
        where = [*(prefix / "bin" for prefix in toolkit.nvcc.prefixes), *host.paths("PATH")]
        where += folders.descend(host.at("/opt/rh"), ".*toolset.*", "root", "usr", "bin")
        for name in (rf"({host.cpu}-conda.*-)?g\+\+(-?\d+)?", r"clang\+\+(-\d+)?"):
            found += [file for folder in where for file in folders.children(folder, name)]
    return [file for file in folders.distinct(found) if os.path.isfile(file)]


def _remedy(toolkit: Toolkit, request: Request, host: Host) -> str:
    if request.nvcc_ccbin:
        return "name another compiler, or pass -Dnvcc_ccbin= to search"
    if host.windows:
        return "run Meson from the developer prompt of a Visual Studio that this toolkit supports"
    config = versions.read_text(toolkit.cudart_include / "crt" / "host_config.h")
    newest = re.search(r"#if __GNUC__ > (\d+)", config)
    return remedies.install_gcc(host, int(newest[1])) if newest else "install g++, or pass -Dnvcc_ccbin=PATH"


def _refusal(toolkit: Toolkit, ccbin: Path, complaint: str) -> str:
    """nvcc's own words go on to offer a flag that may give wrong results."""
    if "unsupported GNU version" in complaint:
        return f"{ccbin} is too new a GCC for CUDA {versions.show(toolkit.version)}"
    return f"{toolkit.nvcc.path} fails with the host compiler {ccbin}: {complaint}"


def find(
    toolkit: Toolkit, targets: Sequence[Target], request: Request, host: Host, scratch: Path, trail: Trail
) -> Path:
    (scratch / "kernel.cu").write_text(_KERNEL, encoding="utf-8")
    source = ["-c", "kernel.cu", "-o", "kernel.o"]
    remedy = _remedy(toolkit, request, host)
    refusals = []
    for ccbin in _candidates(toolkit, request, host):
        try:
            nvcc.require_plain(ccbin, "pass -Dnvcc_ccbin= with a link to it that has a plain name")
        except Problem as problem:
            refusals.append(problem)
            continue
        command = flags.nvcc_command(toolkit, ccbin, targets[:1], host)
        outcome = process.run(command + source, host.env, process.COMPILE_SECONDS, scratch)
        if outcome.failure:
            refusals.append(Problem(Cause.HOST_COMPILER, _refusal(toolkit, ccbin, outcome.complaint), remedy))
            continue
        trail.rejected += refusals
        command = flags.nvcc_command(toolkit, ccbin, targets, host)
        outcome = process.run([*command, "--dryrun", *source], host.env, cwd=scratch)
        if outcome.failure:
            what = f"nvcc refuses {' '.join(map(str, targets))} together: {outcome.complaint}"
            raise Problem(Cause.UNSUPPORTED_TARGET, what, "take one of the clashing targets out of -Dgencode")
        return ccbin
    trail.rejected += refusals
    raise refusals[0] if refusals else Problem(Cause.HOST_COMPILER, "there is no host compiler for nvcc", remedy)
