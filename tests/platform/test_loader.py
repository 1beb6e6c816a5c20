"""src/platform with the probe and a stand-in cuDNN: natively, and built with MinGW to run under Wine.

Run from subprojects/cuda-probe, whose test helpers it uses: PYTHONPATH=. python3 ../../tests/platform/test_loader.py
"""

import shutil
import unittest
from pathlib import Path

from tests import machine, stand_ins

HERE = Path(__file__).resolve().parent
PROJECT = """
project('loader', 'cpp', default_options: ['cpp_std=c++23', 'werror=true', 'warning_level=2', 'debug=false'])
probe = subproject('cuda-probe')
base_dep = declare_dependency(include_directories: 'src')
subdir('src/platform')
subdir('src/backend/cudnn')
executable('torre', 'load_module_main.cc', dependencies: platform_dep, install: true)
"""
MODULE = """
shared_module('torre-cudnn', 'stand_in_module.cc', name_prefix: '', cpp_args: '-DWITH_CUDNN',
              dependencies: dependency('cudnn'), install: true, install_dir: module_install_dir)
"""


class Scenario:
    """One build serves every step, because it takes most of the time."""

    def run_torre(self, folder):
        program = folder / f"torre{self.program_suffix}"
        return self.run_program(*self.runner, program, cwd=self.root / "elsewhere").stdout

    def build_torre(self):
        self.write("project/meson.build", PROJECT)
        self.write("project/src/backend/cudnn/meson.build", MODULE)
        shutil.copy(HERE / "stand_in_module.cc", self.source / "src/backend/cudnn")
        shutil.copy(HERE / "load_module_main.cc", self.source)
        self.link("project/src/platform", HERE.parents[1] / "src/platform")
        self.succeed(*self.setup_command())
        self.build_and_install()

    def test_loading_and_its_failures(self):
        front = self.install_nvidia()
        self.build_torre()
        self.write("elsewhere/file")
        copy, installed = self.root / "copied build", self.root / "moved installation"
        self.build.rename(copy)
        (self.root / "installed").rename(installed)
        shutil.copy(copy / f"torre{self.program_suffix}", self.write(copy / "tests/backend/file").parent)
        for folder in (copy, copy / "tests/backend", installed / "bin"):
            self.assertIn("answer 90200", self.run_torre(folder))

        # Neither a library nor a module is taken from the working directory.
        needed = self.install_library("elsewhere", "zlib", 77, "int inflate() { return 0; }", lib="elsewhere")
        code = "int inflate(); int cudnnGetVersion() { return inflate(); }"
        linked = needed.with_name("zlib.lib") if self.windows else needed
        front.write_bytes(stand_ins.compiled(front.name, code, str(linked))[0])
        self.assertIn(self.missing, self.run_torre(copy))
        module = copy / "src/backend/cudnn" / f"torre-cudnn{self.module_suffix}"
        module.rename(self.root / "elsewhere" / module.name)
        self.assertIn(f"{module.name} is in none of", self.run_torre(copy))
        module.write_text("not a library")
        self.assertRegex(self.run_torre(copy), f"cannot load .*{module.name}")


@machine.needs("meson", "ninja")
class Linux(Scenario, machine.MesonMachine):
    runner, program_suffix, module_suffix = (), "", ".so"
    missing = "libzlib.so.77: cannot open shared object file"

    def install_nvidia(self):
        self.install_toolkit()
        self.install_cudnn("opt/cudnn")
        return self.root / "opt/cudnn/lib/libcudnn.so.9"


@machine.needs("meson", "ninja", stand_ins.MINGW, "wine")
class Windows(Scenario, machine.MesonMachine):
    host = "windows-x86_64"
    runner, program_suffix, module_suffix = ("wine",), ".exe", ".dll"
    missing = "zlib64_77.dll is missing, which cudnn64_9.dll needs"

    def install_nvidia(self):
        self.install_toolkit(f"{machine.WINDOWS_TOOLKITS}/v12.4")
        return self.root / self.run_windows_installer() / "bin/12.5/cudnn64_9.dll"


if __name__ == "__main__":
    unittest.main()
