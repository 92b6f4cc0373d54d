launcher_sources += files('backend.c')
