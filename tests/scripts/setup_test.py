"""Runs copies of scripts/run and scripts/test on a pretend machine, whose tools only log how they are called."""

import os
import pty
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
REAL_TOOLS = ["bash", "cat", "cp", "dirname", "env", "flock", "grep", "mkdir", "readlink", "sed", "setsid", "sort"]
PRETEND_TOOLS = {
    "id": "echo $USER_ID",
    "sudo": '[[ $1 == --non-interactive ]] && exit $SUDO_NEEDS_PASSWORD; exec "$@"',
    "apt-cache": "",
    "apt-get": 'cat; echo noise; [[ $* != install*ninja-build* ]] || cp "$MACHINE/ninja" "$MACHINE/bin"',
    "c++": "echo 16",
    "python3": "",
    "pkg-config": "",
    "meson": """
        case $1 in
          --version) echo 1.3.0 ;;
          setup) mkdir "$2"; echo "CXX=$CXX" >>"$MACHINE/log"; echo >"$2/build.ninja"; echo noise ;;
        esac""",
    "ninja": """
        case $3 in
          -t) printf 'all:\\n  input: phony\\n    torre\\n    tests/unit\\n    meson-test-prereq\\n  outputs:\\n' ;;
          -n) [[ ! -e $2/torre ]] || echo 'ninja: no work to do.' ;;
          torre | all) cat; echo noise; cp "$MACHINE/torre" "$2" ;;
        esac""",
    "torre": 'echo "$PWD|$*|$(cat)"; exit 3',
}


class SetUpTest(unittest.TestCase):
    def setUp(self):
        self.machine = Path(tempfile.mkdtemp(prefix="torre set-up ")).resolve()
        self.addCleanup(shutil.rmtree, self.machine)
        shutil.copytree(SCRIPTS, self.machine / "clone/scripts")
        self.bin = self.machine / "bin"
        self.bin.mkdir()
        for name in REAL_TOOLS:
            (self.bin / name).symlink_to(shutil.which(name))
        for name, body in PRETEND_TOOLS.items():
            tool = self.machine / name
            tool.write_text(f'#!/usr/bin/env bash\necho "{name} $*" >>"$MACHINE/log"\n{body}\n')
            tool.chmod(0o755)
            if name not in ("ninja", "torre"):
                shutil.copy(tool, self.bin)
        self.environment = {"PATH": str(self.bin), "MACHINE": self.machine, "USER_ID": "0", "SUDO_NEEDS_PASSWORD": "1"}

    def run_script(self, *command, **streams):
        (self.machine / "log").write_text("")
        streams = streams or {"input": "startpos", "stderr": subprocess.PIPE}
        return subprocess.run(
            command, cwd=self.machine, env=self.environment, stdout=subprocess.PIPE, text=True, check=False, **streams
        )

    def log(self):
        return (self.machine / "log").read_text()

    def answer_at_terminal(self, answer):
        self.environment["USER_ID"] = "1000"
        try:
            keyboard, terminal = pty.openpty()
        except OSError as error:
            self.skipTest(f"no terminal can be made here: {error}")
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        os.write(keyboard, answer)
        return self.run_script("setsid", "--ctty", "--wait", "clone/scripts/test", stdin=terminal, stderr=terminal)

    def test_installs_only_what_is_missing_and_leaves_the_streams_to_torre(self):
        result = self.run_script("clone/scripts/run", "eval", "a b.fen")
        self.assertEqual((result.returncode, result.stdout), (3, f"{self.machine}|eval a b.fen|startpos\n"))
        self.assertIn("installing: ninja-build\n", result.stderr)
        self.assertRegex(self.log(), r"apt-get install( -\S+)* ninja-build\n")
        self.assertNotIn("sudo", self.log())
        self.assertNotRegex(self.log(), "tests/unit|prereq")

    def test_a_second_run_is_silent(self):
        self.run_script("clone/scripts/run")
        result = self.run_script("clone/scripts/run")
        self.assertEqual((result.returncode, result.stderr), (3, ""))
        self.assertNotRegex(self.log(), "apt|meson")

    def test_a_failed_build_does_not_run_an_old_program(self):
        self.run_script("clone/scripts/run")
        (self.bin / "ninja").write_text("#!/usr/bin/env bash\nexit 1\n")
        result = self.run_script("clone/scripts/run")
        self.assertEqual((result.returncode, result.stdout), (1, ""))

    def test_without_root_or_a_terminal_it_gives_the_command(self):
        self.environment["USER_ID"] = "1000"
        result = self.run_script("clone/scripts/run")
        self.assertEqual(result.returncode, 1)
        self.assertIn("apt-get install ninja-build", result.stderr)
        self.assertNotIn("apt-get", self.log())

    def test_without_apt_it_names_what_is_missing(self):
        (self.bin / "apt-get").unlink()
        result = self.run_script("clone/scripts/run")
        self.assertEqual(result.returncode, 1)
        self.assertIn("missing: ninja-build", result.stderr)

    def test_an_old_compiler_is_refused_unless_gcc_16_is_beside_it(self):
        shutil.copy(self.bin / "c++", self.machine / "g++-16")
        (self.bin / "c++").write_text("#!/usr/bin/env bash\necho 15\n")
        result = self.run_script("clone/scripts/run")
        self.assertEqual(result.returncode, 1)
        self.assertIn("needs GCC 16 or later, and c++ is 15", result.stderr)
        self.assertRegex(self.log(), r"apt-get install .* g\+\+-16\n")

        shutil.copy(self.machine / "g++-16", self.bin)
        self.assertEqual(self.run_script("clone/scripts/run").returncode, 3)
        self.assertIn("CXX=g++-16\n", self.log())

    def test_no_at_a_terminal_keeps_it_from_sudo(self):
        self.assertEqual(self.answer_at_terminal(b"\n").returncode, 1)
        self.assertNotIn("sudo", self.log())

    def test_yes_at_a_terminal_installs_and_tests(self):
        self.assertEqual(self.answer_at_terminal(b"y\n").returncode, 0)
        self.assertRegex(self.log(), r"(?s)sudo apt-get update.*meson setup.*meson test")


if __name__ == "__main__":
    unittest.main()
