launcher_sources += files('module.c')
