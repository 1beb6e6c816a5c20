project('zlib', 'c', version: '1.3.2', license: 'Zlib')

sources = []
foreach name : [
  'adler32', 'compress', 'crc32', 'deflate', 'gzclose', 'gzlib', 'gzread', 'gzwrite',
  'infback', 'inffast', 'inflate', 'inftrees', 'trees', 'uncompr', 'zutil',
]
  sources += name + '.c'
endforeach

has_unistd = meson.get_compiler('c').has_header('unistd.h')
zlib = static_library(
  'z',
  sources,
  c_args: has_unistd ? ['-DHAVE_UNISTD_H'] : [],
  override_options: ['warning_level=0'],
)
zlib_dep = declare_dependency(include_directories: include_directories('.', is_system: true), link_with: zlib)
