python.extension_module(
  '_native',
  'module.cc',
  dependencies: [network_dep, scoring_dep, version_dep],
  limited_api: '3.10',
  install: true,
  subdir: 'torre',
)

python.install_sources(
  'torre/__init__.py',
  'torre/_evaluator.py',
  'torre/_native.pyi',
  'torre/_results.py',
  'torre/py.typed',
  subdir: 'torre',
)
python.install_sources('_torre_command.py')
