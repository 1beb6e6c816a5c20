"""The command that installs a missing piece, in the terms of whatever manages this machine's packages."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .host import Host
from .problem import quoted
from .versions import Version, read_text, show

_FAMILIES = {"debian": "apt", "ubuntu": "apt", "fedora": "dnf", "rhel": "dnf", "suse": "zypper", "arch": "pacman"}
_WHEELS = "pip install 'cuda-toolkit[nvcc,cudart,cublas,cccl,crt,nvvm]==13.5.*' nvidia-cudnn-cu13"


def package_manager(host: Host) -> str:
    names = " ".join(re.findall(r"(?m)^ID(?:_LIKE)?=(.*)$", read_text(host.at("/etc/os-release"))))
    return next((_FAMILIES[name] for name in re.findall(r"\w+", names) if name in _FAMILIES), "")


def _conda_prefix(host: Host, broken: Path | None) -> Path | None:
    active = host.paths("CONDA_PREFIX")
    if broken is None:
        return active[0] if active else None
    return next((each for each in broken.parents if each in active or os.path.isdir(each / "conda-meta")), None)


def install_cudnn(host: Host, cuda: Version, broken: Path | None = None, major: int = 9) -> str:
    """`broken` is a file or folder of the copy to be replaced."""
    major = min(major, 9 if cuda >= (11,) else 8) if cuda < (13,) else max(major, 9)
    pip = f"pip install --force-reinstall --no-deps 'nvidia-cudnn-cu{cuda[0]}=={major}.*'"
    if broken and "nvidia" in broken.parts and not host.windows and "-packages" in str(broken):
        return pip
    if conda := _conda_prefix(host, broken):
        return f"conda install -p {quoted(conda)} -c conda-forge cudnn={major} cuda-version={show(cuda[:2])}"
    archive = f"cuDNN {major} for CUDA {cuda[0]} from https://developer.nvidia.com/cudnn"
    if host.windows:
        return f"install {archive}; if it is the zip, pass -Dcudnn_libdirs=FOLDER"
    if cuda < (11,):
        return f"unpack {archive} and pass -Dcudnn_libdirs=FOLDER"
    manager = package_manager(host)
    suffix = f"-cuda-{cuda[0]}" if major >= 9 else ""
    package = f"libcudnn{major}-{'dev' if manager == 'apt' else 'devel'}{suffix}"
    without_root = f"in an active Python environment: {pip}"
    if manager == "pacman":
        return f"sudo pacman -S cudnn, or {without_root}"
    return f"sudo {manager} install {package} (NVIDIA's repository), or {without_root}" if manager else without_root


def install_toolkit(host: Host, release: Version = ()) -> str:
    """Any current toolkit unless `release` is given."""
    if host.windows:
        name = f"CUDA {show(release)}" if release else "the CUDA toolkit"
        return f"install {name} from https://developer.nvidia.com/cuda-toolkit-archive"
    if not release:
        return f"python3 -m venv ~/cuda-wheels && ~/cuda-wheels/bin/{_WHEELS}, then pass -Dnvcc=~/cuda-wheels"
    packages = f"cuda-version={show(release)} cuda-nvcc cuda-cudart-static libcublas-dev"
    return f"conda create -p ~/cuda -c conda-forge {packages}, then pass -Dnvcc=~/cuda"


def install_gcc(host: Host, major: int) -> str:
    manager = package_manager(host)
    if manager == "apt":
        return f"sudo apt install g++-{major}"
    return f"install GCC {major} or older (conda install -c conda-forge gxx={major}) and pass -Dnvcc_ccbin=PATH"
