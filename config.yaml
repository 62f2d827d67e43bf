# Defaults. Override them with `--configfile mine.yaml`; docs/configuration.md explains each key.

# Installed tools and compiled profilers. Several folders of results can share one.
tools_dir: .phasepoint

# Existing installations, by the names in workflow/envs/. The rest come from conda-forge.
#   tools: {compiler: /usr, valgrind: /opt/valgrind}
tools: {}
