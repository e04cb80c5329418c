# For running Dagster's own commands on the home in TIEOUT_HOME. `tieout up` needs no such file.
load_from:
  - python_module:
      module_name: tieout.definitions
      location_name: tieout
