stand_in_module = shared_module('torre-stand-in', 'stand_in_module.cc', name_prefix: '')
test(
  'platform',
  executable(
    'platform_test',
    'shared_library_test.cc',
    host_machine.system() == 'linux' ? ['cores_test.cc'] : [],
    dependencies: [test_dep, platform_dep],
    override_options: quick_build,
  ),
  depends: stand_in_module,
)

# test_loader.py and the probe's tests that run Meson build projects of their own; .ci/probe runs those.
test(
  'probe',
  find_program('python3'),
  args: ['-B', '-m', 'unittest', 'discover', '-p', 'test_[!m]*.py'],
  workdir: meson.project_source_root() / 'subprojects/cuda-probe',
  timeout: 300,
)
