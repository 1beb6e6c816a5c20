scoring_deps = [chess_dep, encoding_dep, evaluator_dep]
scoring_lib = static_library(
  'scoring',
  'batch.cc',
  'batch_cutter.cc',
  'byte_source.cc',
  'collection.cc',
  'columns.cc',
  'csv.cc',
  'line_reader.cc',
  'parallel.cc',
  'position_line.cc',
  'ranking.cc',
  'record_buffer.cc',
  'record_format.cc',
  'record_reader.cc',
  'safe_text.cc',
  'samples.cc',
  'score.cc',
  'summary.cc',
  'table_format.cc',
  dependencies: [scoring_deps, json_dep, platform_dep, zlib_dep, zstd_dep],
)
scoring_dep = declare_dependency(link_with: scoring_lib, dependencies: scoring_deps)
