# This runs in a confined helper that astbox forks, so it is linked into it.
toolchain_sources = files('elf.c', 'reader.c')
