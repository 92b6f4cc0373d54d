score_sources = files('brief.c', 'judge.c', 'report.c', 'secrets.c', 'setting.c', 'trial.c', 'wrapper.c')
