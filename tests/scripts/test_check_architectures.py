"""scripts/check-architectures on a small project with planted faults. Needs a real nvcc ($NVCC) and cuobjdump."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROJECT = """
project('planted', 'cpp')
nvcc = subproject('cuda-probe').get_variable('nvcc_command')
compile = ['-c', '@INPUT@', '-o', '@OUTPUT@']
custom_target(input: 'spills.cu', output: 'spills.o', command: [nvcc, '-maxrregcount=24', compile])
# nvcc and its host compiler, without the probe's targets.
custom_target(input: 'strays.cu', output: 'strays.o', command: [nvcc[0], nvcc[1], nvcc[2], '-arch=sm_75', compile])
"""
SPILLS = """
__global__ void hungry(float* data, int rounds) {
  __shared__ float tile[1000];
  float held[64];
  for (int i = 0; i < 64; ++i) held[i] = data[i + threadIdx.x];
  for (int round = 0; round < rounds; ++round) {
    for (int i = 0; i < 64; ++i) held[i] = held[i] * held[(i + 7) % 64] + 1;
  }
  tile[threadIdx.x] = held[0];
  __syncthreads();
  for (int i = 0; i < 64; ++i) data[i + threadIdx.x] = held[i] + tile[i];
}
"""


class PlantedFaults(unittest.TestCase):
    def test_a_spill_and_a_file_with_its_own_architecture(self):
        with tempfile.TemporaryDirectory() as folder:
            files = {
                "meson.build": PROJECT,
                "meson_options.txt": (ROOT / "meson_options.txt").read_text(),
                "spills.cu": SPILLS,
                "strays.cu": "__global__ void stray() {}\n",
            }
            for name, text in files.items():
                Path(folder, name).write_text(text)
            Path(folder, "subprojects").mkdir()
            Path(folder, "subprojects/cuda-probe").symlink_to(ROOT / "subprojects/cuda-probe")
            options = ["--source", folder, "--max-spill=0", f"--nvcc={os.environ.get('NVCC', '')}", "8.6"]
            command = [ROOT / "scripts/check-architectures", *options]
            done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stdout, rf"\n +24 +1024 +[1-9]\d* +4000 +{99 * 1024 - 4000}  hungry\n")
        self.assertRegex(done.stdout, r"sm_86: hungry: \d+ bytes spilled, over 0")
        self.assertIn("sm_86: strays.o has machine code for 75, not for 86 alone", done.stdout)
        self.assertIn("2 faults in 1 architectures", done.stdout)


if __name__ == "__main__":
    unittest.main()
