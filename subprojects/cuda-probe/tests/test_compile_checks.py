"""The second stage: the host compiler, and the headers and libraries that the final flags really select."""

from . import stand_ins
from .machine import Machine, posix_only


@posix_only
class CompileChecks(Machine):
    def setUp(self):
        super().setUp()
        self.install_toolkit()
        self.install_cudnn("mine")

    def check(self, *args):
        return self.probe("--cxx=c++", *args, libdirs=["mine/lib"])

    def test_a_stale_cudnn_in_the_toolkit_loses(self):
        self.install_cudnn("usr/local/cuda", "9.0.0", lib="lib64")
        answer = self.check()
        self.assertEqual(answer["problems"], [])
        self.assertEqual(answer["runtime_library_dirs"][0], str(self.root / "mine/lib"))

    def test_a_stale_cublas_beside_cudnn_loses(self):
        self.install_library("mine/lib", "cublas", 12, "")
        answer = self.check()
        self.assertEqual(answer["problems"], [])
        self.assertEqual(answer["runtime_library_dirs"][0], str(self.root / "usr/local/cuda/lib64"))

    def test_both_at_once_cannot_be_ordered(self):
        self.install_cudnn("usr/local/cuda", "9.0.0", lib="lib64")
        self.install_library("mine/lib", "cublas", 12, "")
        self.assert_problem(self.check(), "shadowed-library", "mine/lib/libcublas.so.12", fatal=True)

    def test_a_header_that_wins_through_cpath(self):
        self.install_runtime("other", "11.8")
        self.set_paths("CPATH", "other/include")
        answer = self.check()
        self.assertTrue(answer["found"])
        self.assert_problem(answer, "shadowed-header", "other/include/cuda_runtime_api.h", "CPATH")

    def test_a_library_that_wins_through_the_projects_own_run_path(self):
        self.install_library("other", "cublas", 12, stand_ins.TOOLKIT_CODE)
        self.set_paths("LD_LIBRARY_PATH", "other")
        self.assertEqual(self.check()["problems"], [])
        answer = self.check(f"--link-arg=-Wl,-rpath,{self.root}/other")
        self.assert_problem(answer, "shadowed-library", "other/libcublas.so.12", "LDFLAGS")

    def test_a_refused_host_compiler_gives_way_to_another(self):
        self.install_toolkit(refuses="/c++ ")
        self.write("old/g++-11")
        self.set_paths("PATH", "old")
        answer = self.check()
        self.assertEqual(answer["nvcc_command"][1:3], ["-ccbin", str(self.root / "old/g++-11")])
        self.assertIn("c++ is too new a GCC for CUDA 12", answer["summary"]["Passed over"][0])
        self.assert_problem(self.check("--nvcc-ccbin=c++"), "host-compiler", "-Dnvcc_ccbin=", fatal=True)

    def test_no_accepted_host_compiler_says_which_to_install(self):
        self.install_toolkit(refuses="-ccbin")
        self.write("etc/os-release", "ID=debian\n")
        self.assert_problem(self.check(), "host-compiler", "sudo apt install g++-11")
