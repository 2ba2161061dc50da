"""The command line: parse, call the Python API, print."""

from orderwood.capacity import fit_libraries

fit_libraries()
