# What astbox shares with astbox-snapshot and astbox-proxy.
snapshot_protocol = declare_dependency(
  include_directories: top,
  link_with: [
    static_library(
      'snapshot-protocol',
      files('known.c', 'manifest.c', 'reader.c', 'store.c'),
      include_directories: top,
    ),
    common,
  ],
)

# Only for those two, as astbox must not load OpenSSL.
snapshot_hashing = declare_dependency(
  dependencies: [snapshot_protocol, dependency('libcrypto', version: '>=3.0')],
  link_with: static_library(
    'snapshot-hashing',
    files('redact.c', 'sha256.c'),
    dependencies: [snapshot_protocol, dependency('libcrypto')],
  ),
)
